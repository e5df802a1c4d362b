//go:build bench

// Package board measures readyd board over many simulated nodes on loopback.
package board

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

const (
	size    = 10000
	mostMiB = 250
	// watchFor is more than one round, also where each role is asked for by itself.
	watchFor = 80 * time.Second
)

var roles = []string{"web", "db", "cache"}

// startFleet serves all nodes from one listener, in a namespace where every loopback address leads to it.
func startFleet(t *testing.T, host *lab.Node) (flags []string) {
	nodes, keys := map[string]*standin.Node{}, map[string]json.RawMessage{}
	var list strings.Builder
	for i := range size {
		n, address := standin.NewNode(nil), fmt.Sprintf("127.79.%d.%d", i/250, 1+i%250)
		for _, role := range roles {
			n.Set(role, "1.4.2", readiness.Ready)
		}
		nodes[address+":7323"], keys[address] = n, n.Identity.JWK()
		fmt.Fprintln(&list, address)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { nodes[r.Host].ServeHTTP(w, r) })}
	listener := host.Listen(t, ":7323")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	trust, err := json.Marshal(keys)
	if err != nil {
		t.Fatal(err)
	}
	dir := lab.Dir(t)
	return []string{"--nodes-file", lab.WriteFile(t, dir+"/nodes", list.String()), "--trust", lab.WriteFile(t, dir+"/keys.json", string(trust))}
}

func countTiles(host *lab.Node, kind string) (int, error) {
	response, err := host.HTTPClient().Get("http://127.0.0.1:7324/fleet.json")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var fleet struct {
		Roles []struct{ Tiles []struct{ Kind string } }
	}
	err = json.NewDecoder(response.Body).Decode(&fleet)
	n := 0
	for _, role := range fleet.Roles {
		for _, tile := range role.Tiles {
			if tile.Kind == kind {
				n++
			}
		}
	}
	return n, err
}

func TestTenThousandNodesOfThreeRoles(t *testing.T) {
	host := lab.Isolated(t)
	flags := startFleet(t, host)
	for name, named := range map[string][]string{"all roles": nil, "named roles": roles} {
		t.Run(name, func(t *testing.T) {
			board := host.Start(t, append(append([]string{lab.Binary(t), "board"}, named...), flags...)...)
			lab.Eventually(t, "every tile to be ready", func() error {
				if ready, err := countTiles(host, "ready"); ready < size*len(roles) {
					return fmt.Errorf("%d are: %w", ready, err)
				}
				return nil
			})
			fewest := size * len(roles)
			for end := time.Now().Add(watchFor); time.Now().Before(end); time.Sleep(time.Second) {
				ready, err := countTiles(host, "ready")
				if err != nil {
					t.Fatal(err)
				}
				fewest = min(fewest, ready)
			}
			peak := board.PeakMiB()
			t.Logf("peak memory %.0f MiB; at worst %d tiles were not ready", peak, size*len(roles)-fewest)
			if peak > mostMiB || fewest < size*len(roles) {
				t.Errorf("it must stay within %d MiB, and show every tile as ready", mostMiB)
			}
		})
	}
}
