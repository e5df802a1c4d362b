//go:build e2e

package web

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// The stand-in answers the Engine API's "inspect a container", as Docker and Podman do.
func TestContainerRecipe(t *testing.T) {
	node, dir := lab.Isolated(t), lab.Dir(t)
	l, err := net.Listen("unix", dir+"/engine.sock")
	if err != nil {
		t.Fatal(err)
	}
	var container atomic.Value
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containers/shop/json", func(w http.ResponseWriter, _ *http.Request) {
		if container.Load() == "" {
			http.Error(w, `{"message":"No such container: shop"}`, http.StatusNotFound)
			return
		}
		fmt.Fprint(w, container.Load())
	})
	engine := &http.Server{Handler: routes}
	go engine.Serve(l) //nolint:errcheck // it ends with Close
	defer engine.Close()

	const table = "[role.api.probe.container]\n"
	_, recipe, _ := strings.Cut(lab.DocBlock(t, "probes.md", table, "/run/docker.sock", l.Addr().String()), table)
	inspect := func(status, health, version string) string {
		return fmt.Sprintf(`{"Id":"3f2a","State":{"Status":%q,"Running":%t%s},"Config":{"Image":"registry.example.com/shop:%s"}}`, status, status != "exited", health, version)
	}
	const healthy = `,"Health":{"Status":"healthy","FailingStreak":0}`
	for document, cause := range map[string]string{
		inspect("running", healthy, deployment):                           "",
		inspect("running", `,"Health":{"Status":"starting"}`, deployment): `State.Health.Status in the body is not "healthy"`,
		inspect("running", "", deployment):                                "State.Health.Status in the body is missing",
		inspect("paused", healthy, deployment):                            `State.Status in the body is not "running"`,
		inspect("running", healthy, "1.4.1"):                              "Config.Image in the body is not",
		"":                                                                "status 404",
	} {
		container.Store(document)
		gives(t, node, recipe, cause)
	}
}
