//go:build e2e

package extend

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

// gateProgram surrounds the first block of docs/go-api.md.
const gateProgram = `package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/readyd/readyd/readiness"
)

func rollBack(err error) error { return fmt.Errorf("rolling back: %w", err) }

func main() {
	if err := gate(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func gate(ctx context.Context) error {
BLOCK}
`

// agentMain surrounds the last block, in place of the main function of examples/extend.
const agentMain = `func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
BLOCK
	if err != nil {
		log.Fatal(err)
	}
}
`

const dbRole = "[role.db]\nsettle = 0\nprobe.done = { type = 'mark', interval = '200ms' }\n"

func TestTheProgramsOfTheGoAPIsPage(t *testing.T) {
	t.Parallel()
	root, dir, home := lab.Root(t), lab.Dir(t), lab.Dir(t)
	example, err := os.ReadFile(root + "/examples/extend/main.go")
	if err != nil {
		t.Fatal(err)
	}
	types, _, _ := strings.Cut(string(example), "func main()")
	gate := lab.DocBlock(t, "go-api.md", "client.Wait", `"db1", "db2", "db3"`, `"10.77.0.1", "10.77.0.2", "10.77.0.3"`)
	run := lab.DocBlock(t, "go-api.md", "agent.Run", "/etc/readyd", home, "/var/lib/readyd", home+"/state", "/run/readyd/readyd.sock", home+"/sock")
	lab.WriteFile(t, dir+"/mine/gate/main.go", strings.Replace(gateProgram, "BLOCK", gate, 1))
	lab.WriteFile(t, dir+"/mine/receiver/main.go", lab.DocBlock(t, "go-api.md", "VerifyWebhook"))
	lab.WriteFile(t, dir+"/mine/agent/main.go", types+strings.Replace(agentMain, "BLOCK", run, 1))
	// With the clone's go.sum, no checksum database is asked.
	lab.Host().Run(t, "sh", "-ec", `cd "$1/mine"; ln -s "$2" ../readyd; cp ../readyd/go.sum .; go mod init example.com/mine
`+lab.DocBlock(t, "go-api.md", "go mod edit")+`go build -o ../bin/ ./...`, "sh", dir, root).Expect(t, 0)

	t.Run("gate", func(t *testing.T) { testGate(t, dir+"/bin/gate") })
	t.Run("receiver", func(t *testing.T) { testReceiver(t, dir+"/bin/receiver") })
	t.Run("agent", func(t *testing.T) { testAddedTypes(t, home, dir+"/bin/agent") })
}

func makeReady(t *testing.T, a *lab.Agent, deployment string) {
	t.Helper()
	a.Readyd(t, "begin", "db", "--deployment", deployment).Expect(t, 0)
	a.Readyd(t, "mark", "db", "done").Expect(t, 0)
}

func testGate(t *testing.T, program string) {
	network, dir := lab.NewNetwork(t, 3), lab.Dir(t)
	var agents []*lab.Agent
	for i, node := range network.Nodes {
		agents = append(agents, node.StartAgent(t, dbRole))
		agents[i].SaveKey(t, dir+"/keys")
	}
	makeReady(t, agents[0], "1.4.2")
	makeReady(t, agents[1], "1.4.2")
	network.Switch.Run(t, "env", "-C", dir, program).Expect(t, 0)

	for _, a := range agents[1:] {
		a.Configure(t, "role.db.probe.port = { type = 'tcp', address = '127.0.0.1:1' }\n")
		a.Readyd(t, "begin", "db", "--deployment", "1.4.2", "--deadline", "1ms").Expect(t, 0)
	}
	network.Switch.Run(t, "env", "-C", dir, program).Expect(t, 1, "rolling back", "never_ready")
}

// testReceiver has an agent that is set up as in docs/reports.md.
func testReceiver(t *testing.T, program string) {
	node, dir := lab.Isolated(t), lab.Dir(t)
	secret := filepath.Join(dir, "secret")
	node.Run(t, "sh", "-ec", lab.DocBlock(t, "reports.md", "openssl rand", "/etc/readyd/webhook-secret", secret)).Expect(t, 0)
	a := node.StartAgent(t, dbRole+lab.DocBlock(t, "reports.md", `type = "webhook"`, "/etc/readyd/webhook-secret", secret))
	a.SaveKey(t, dir+"/keys")
	receiver := node.Start(t, "sh", "-c", `cd "$1" && WEBHOOK_SECRET=$(cat secret) exec "$2"`, "sh", dir, program)

	makeReady(t, a, "1.4.1")
	shows(t, "1.4.1", receiver.Output)
	if strings.Contains(receiver.Output(), " is ready\n") {
		t.Errorf("it took another deployment for its own: %s", receiver.Output())
	}
	makeReady(t, a, "1.4.2")
	shows(t, " is ready\n", receiver.Output)
	node.Run(t, "curl", "-sS", "-w", "%{http_code}", "-d", a.Readyd(t, "status", "db", "--json").Stdout, "127.0.0.1:8090/readyd").Expect(t, 0, "\n401")
}
