package readiness

import "testing"

func TestOneKeyWithAndWithoutItsCertificateCountsOnce(t *testing.T) {
	answer := func(address, certName string) Answer {
		return Answer{Node: address, Role: "db", Statement: &Statement{Node: Node{ID: "one key"}, State: Ready, certName: certName}}
	}
	g := Goal{Roles: []string{"db"}}
	if got := g.tally([]Answer{answer("a", ""), answer("b", "db1")})[0]; got.Ready != 1 {
		t.Errorf("counted %d nodes", got.Ready)
	}
}
