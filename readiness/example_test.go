package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"time"

	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// startAgent starts a stand-in for an agent whose role web is in the given state.
func startAgent(state readiness.State) *httptest.Server {
	node := standin.NewNode(nil)
	node.Set("web", "1.4.2", state)
	return httptest.NewServer(node)
}

// An orchestrator goes on once two of three nodes are ready.
func ExampleClient_Wait() {
	var nodes []string
	for _, state := range []readiness.State{readiness.Ready, readiness.Pending, readiness.Ready} {
		agent := startAgent(state)
		defer agent.Close()
		nodes = append(nodes, agent.URL)
	}

	// Outside an example, use NewVerifier with the nodes' keys or their CA.
	client := &readiness.Client{Verifier: readiness.InsecureVerifier()}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	tallies, err := client.Wait(ctx, readiness.Goal{Roles: []string{"web"}, Deployment: "1.4.2", Nodes: nodes, Count: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tallies[0].Ready, "of", len(nodes), "are ready")
	// Output: 2 of 3 are ready
}

func ExampleClient_Ask() {
	agent := startAgent(readiness.Failed)
	defer agent.Close()

	client := &readiness.Client{Verifier: readiness.InsecureVerifier()}
	answer := client.Ask(context.Background(), agent.URL, "web")
	if errors.Is(answer.Err, readiness.ErrFailed) {
		fmt.Println("roll back:", answer.Err)
	}
	// Output: roll back: failed (never_ready): probe app: connection refused
}

// A stored statement has to be both trusted and current.
func ExampleVerifier_Verify() {
	verifier, err := readiness.NewVerifier("../testdata/stored/v1/statement.jwk")
	if err != nil {
		log.Fatal(err)
	}
	document, err := os.ReadFile("../testdata/stored/v1/statement.json")
	if err != nil {
		log.Fatal(err)
	}
	s, err := verifier.Verify(document)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Role, "was", s.State, "on", s.Node.Name)
	tomorrow := s.IssuedAt.Add(24 * time.Hour)
	fmt.Println("stale a day later:", errors.Is(s.Check("1.4.2", tomorrow), readiness.ErrNoAnswer))
	// Output:
	// web was ready on web1
	// stale a day later: true
}
