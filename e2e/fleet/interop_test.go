//go:build e2e

package fleet

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
	"github.com/readyd/readyd/internal/testkit/standin"
)

const jwcrypto = `
import base64, sys, uuid
from jwcrypto import jwk, jws
key = jwk.JWK.from_json(open(sys.argv[2]).read())
token = jws.JWS()
token.deserialize(open(sys.argv[1]).read(), key)
raw = bytearray(base64.urlsafe_b64decode(key.thumbprint() + "=")[:16])
raw[6], raw[8] = raw[6] & 0x0F | 0x80, raw[8] & 0x3F | 0x80
assert str(uuid.UUID(bytes=bytes(raw))) == token.jose_header["kid"]
sys.stdout.buffer.write(token.payload)
`

func readyAgent(t *testing.T, config string) (a *lab.Agent, key, document string) {
	t.Helper()
	a = lab.Isolated(t).StartAgent(t, config)
	makeReady(t, "v1", a)
	key = lab.WriteFile(t, lab.Dir(t)+"/key.jwk", a.Readyd(t, "identity", "--json").Expect(t, 0).Stdout)
	lab.Eventually(t, "a ready statement", func() (err error) {
		document, err = a.Node.Get("http://" + a.Address + "/v1/roles/web")
		return err
	})
	return a, key, document
}

func TestOtherLibrariesVerify(t *testing.T) {
	t.Parallel()
	p256 := standin.NewCA(t, "ca").Issue(t, "web1")
	for algorithm, config := range map[string]string{
		"EdDSA": marked,
		"ES256": signingWith(p256.File, p256.KeyFile),
		"RS256": signingWith(puppetFile(t, "db1.pem"), puppetFile(t, "db1.key")),
	} {
		t.Run(algorithm, func(t *testing.T) {
			a, key, document := readyAgent(t, config)
			verifiesAsOnThePage(t, a, key, document)
			var plain map[string]any
			if err := json.Unmarshal([]byte(document), &plain); err != nil {
				t.Fatal(err)
			}
			jws := plain["jws"].(string)
			delete(plain, "jws")
			good, bad := standin.Save(t, []byte(jws)), standin.Save(t, []byte(strings.Replace(jws, ".eyJ2", ".eyJ3", 1)))
			tools := []func(file string) lab.Result{
				func(file string) lab.Result { return a.Node.Run(t, "/usr/bin/python3", "-c", jwcrypto, file, key) },
				func(file string) lab.Result { return a.Node.Run(t, "jose", "jws", "ver", "-i", file, "-k", key, "-O-") },
			}
			if algorithm == "EdDSA" {
				tools = tools[:1] // Debian 12's jose has no Ed25519
			}
			for _, verify := range tools {
				var signed map[string]any
				if err := json.Unmarshal([]byte(verify(good).Expect(t, 0).Stdout), &signed); err != nil || !reflect.DeepEqual(signed, plain) {
					t.Errorf("the payload is %v: %v", signed, err)
				}
				verify(bad).Expect(t, 1)
			}
		})
	}
}

func TestAnyChangeOfMeaningExits5(t *testing.T) {
	t.Parallel()
	a, key, document := readyAgent(t, marked)
	verify := func(document string) lab.Result {
		cmd := a.Command(t, "verify", "-", "--trust", key)
		cmd.Stdin = strings.NewReader(document)
		return lab.Run(t, cmd)
	}
	saved := standin.Save(t, []byte(document))
	jq := func(args ...string) string {
		return lab.Host().Run(t, append(append([]string{"jq"}, args...), saved)...).Expect(t, 0).Stdout
	}
	for _, same := range []string{document, jq("--sort-keys", "."), jq("-r", ".jws")} {
		verify(same).Expect(t, 0)
	}

	changes := map[string]string{}
	for path := range strings.Lines(jq("-c", "paths")) {
		changes["changed "+path] = jq(fmt.Sprintf(`setpath(%s; getpath(%[1]s) | if type == "number" then . + 1 else tostring + "x" end)`, path))
		changes["deleted "+path] = jq(fmt.Sprintf("delpaths([%s])", path))
	}
	if len(changes) < 40 {
		t.Fatalf("only %d changes", len(changes))
	}
	for _, extra := range []string{`"state":"failed",`, `"state":"ready",`, `"State":"failed",`, `"ſtate":"failed",`, `"JWS":"",`, `"new":1,`} {
		changes["first "+extra] = "{" + extra + document[1:]
		changes["last "+extra] = strings.Replace(document, `"jws"`, extra+`"jws"`, 1)
	}
	changes["renamed"] = strings.Replace(document, `"state"`, `"STATE"`, 1)
	changes["nested twice"] = strings.Replace(document, `"result"`, `"result":"fail","result"`, 1)
	for name, changed := range changes {
		if r := verify(changed); r.Code != 5 || r.Stdout != "" {
			t.Errorf("%s: %s", name, r)
		}
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	t.Parallel()
	a, _, _ := readyAgent(t, marked+fmt.Sprintf("[report.local]\ntype = 'file'\ndir = %q\n", lab.Dir(t)))
	metrics, err := a.Node.Get("http://" + a.Address + "/metrics")
	if err != nil || !strings.Contains(metrics, `readyd_role_state{role="web",state="ready"} 1`) || !strings.Contains(metrics, "readyd_report_failures_total{") {
		t.Fatalf("got %v:\n%s", err, metrics)
	}
	cmd := a.Node.Command("promtool", "check", "metrics")
	cmd.Stdin = strings.NewReader(metrics)
	lab.Run(t, cmd).Expect(t, 0)
}
