//go:build e2e

package heat

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/readyd/readyd/e2e/lab"
)

// The optional probe fails, and so its reply is in the statements of the control socket.
const stockConfig = `[role.web]
settle = 0
deadline = %q
probe.health = { type = "http", url = "http://127.0.0.1:8080/", json = { version = "${deployment}" } }
probe.extra = { type = "exec", command = "echo ` + secret + `; false", optional = true }
`

func (h server) testStockImage(t *testing.T) {
	const content = "stands in for a package"
	files := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) })}
	listener := h.Listen(t, "127.0.0.1:8081")
	go func() { _ = files.Serve(listener) }()
	defer files.Close()

	t.Run("ready", func(t *testing.T) { h.testThePagesCommands(t, content) })
	for name, c := range map[string]struct{ version, config, summed, reason string }{
		"failed":        {"1.4.3", fmt.Sprintf(stockConfig, "1s"), content, "web is failed (never_ready)"},
		"other_package": {"1.4.2", fmt.Sprintf(stockConfig, "5m"), "another", "does not match package_sha256"},
		"bad_config":    {"1.4.2", "[role.web]\nsetle = 1", content, "refused the parameter config"},
	} {
		t.Run(name, func(t *testing.T) {
			s := h.create(t, shipped+"stock-image.yaml", c.version, "config", c.config, "role", "web",
				"package_url", "http://127.0.0.1:8081/readyd.deb", "package_sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(c.summed))))
			installed := s.cloudInit(t)
			if want := map[bool]string{true: content}[c.summed == content]; installed != want {
				t.Errorf("dpkg got %q, want %q", installed, want)
			}
			s.ends(t, "CREATE_FAILED", c.reason)
		})
	}
}

// cloudInit stands in for the server: it does what the cloud-config says, beside a real agent,
// with stand-ins for dpkg and systemctl. It returns what dpkg was given.
func (s stack) cloudInit(t *testing.T) (installed string) {
	agent, root := s.StartAgent(t, ""), lab.Dir(t)
	id := s.value(t, s.url+"/resources/boot", "resource.physical_resource_id").Str
	var cloud struct {
		Files    []struct{ Path, Content string } `yaml:"write_files"`
		Commands [][]string                       `yaml:"runcmd"`
	}
	if err := yaml.Unmarshal([]byte(s.value(t, api+"/software_configs/"+id, "software_config.config").Str), &cloud); err != nil {
		t.Fatal(err)
	}
	for _, f := range cloud.Files {
		lab.WriteFile(t, root+f.Path, strings.Replace(f.Content, "config install", "config install --config "+agent.ConfigDir, 1))
	}
	lab.WriteFile(t, root+"/bin/dpkg", "#!/bin/sh\n[ \"$1\" = --install ] && cp \"$2\" "+root+"/installed\n")
	lab.WriteFile(t, root+"/bin/systemctl", "#!/bin/sh\n[ \"$*\" = 'start readyd' ]\n")
	for _, args := range cloud.Commands {
		cmd := s.Command(args[0], root+args[1])
		cmd.Env = append(agent.Env(t), "PATH="+root+"/bin:"+filepath.Dir(lab.Binary(t))+":/usr/bin:/bin")
		t.Log(lab.Run(t, cmd))
	}
	given, _ := os.ReadFile(root + "/installed")
	return string(given)
}

// provesReady checks the stack's statement against its key.
func (s stack) provesReady(t *testing.T, version string) {
	t.Helper()
	dir := lab.Dir(t)
	key := lab.WriteFile(t, filepath.Join(dir, "key"), s.value(t, s.url+"/outputs/key", "output.output_value").String())
	jws := s.value(t, s.url+"/outputs/statement", "output.output_value").Str
	s.Readyd(t, "verify", lab.WriteFile(t, filepath.Join(dir, "jws"), jws), "--trust", key, "--role", "web", "--deployment", version).Expect(t, 0)
	if payload, err := base64.RawURLEncoding.DecodeString(strings.Split(jws, ".")[1]); err != nil || strings.Contains(string(payload), secret) {
		t.Errorf("the statement holds a secret: %s, %v", payload, err)
	}
}
