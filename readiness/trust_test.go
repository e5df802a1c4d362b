package readiness_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

const rfcPEM = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=\n-----END PUBLIC KEY-----\n"

func TestTrustFilesAsPeopleSaveThem(t *testing.T) {
	other := string(identity.Ephemeral().JWK())
	block, _ := pem.Decode([]byte(rfcPEM))
	for name, content := range map[string]string{
		"JWK":             rfcJWK,
		"set":             `{"keys":[` + other + "," + rfcJWK + "]}",
		"array":           "[" + other + "," + rfcJWK + "]",
		"appended":        other + "\n" + rfcJWK + "\n",
		"Salt":            `{"id":"` + rfcID + `","key":` + rfcJWK + "}",
		"Salt, by minion": `{"db2": {"id":"x","key":` + other + "}}\n" + `{"key": {"id":"x","key":` + rfcJWK + `}, "id": {"id":"x","key":` + other + "}}",
		"Salt's mine":     `{"local": {"db1": {"id":"x","key":` + rfcJWK + "}}}",
		"BOM":             "\uFEFF" + rfcJWK + "\r\n",
		"UTF-16":          utf16(rfcJWK),
		"PEM":             "node id: x\n" + rfcPEM,
		"PEM, CRLF":       strings.ReplaceAll(rfcPEM, "\n", "\r\n"),
		"PEM, pasted":     "  " + strings.ReplaceAll(rfcPEM, "\n", " \n  "),
		"PEM, bundled":    string(read(t, "testdata/puppet/ca.pem")) + string(read(t, "testdata/puppet/crl.pem")) + rfcPEM,
		"DER":             string(block.Bytes),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := trusting(t, standin.Save(t, []byte(content))).Verify([]byte(signed(header, payload)))
			expect(t, err, nil, "")
		})
	}
}

func TestTrustFilesThatAreRefused(t *testing.T) {
	crl := string(read(t, "testdata/puppet/crl.pem"))
	for content, words := range map[string]string{
		"":                     "empty",
		"Permission denied":    "not a JWK",
		`{"error":"no token"}`: "not a JWK",
		`{"db1":{"id":"x","key":` + rfcJWK + `},"db2":"Minion did not return."}`: `under "db2": this is not a JWK`,
		`{"db1":null}`:                           "not a JWK",
		`{"keys":[]}`:                            "no key",
		rfcJWK + rfcJWK[:20]:                     "damaged",
		crl:                                      "no key or CA",
		rfcPEM + crl[:500]:                       "cut short",
		crl[500:] + rfcPEM:                       "cut short",
		swap(crl, "\nM", "\n!") + rfcPEM:         "damaged",
		swap(rfcJWK, "{", `{"d":"`+rfcSeed+`",`): "private key",
		string(read(t, "testdata/puppet/db1.key")):         "private key",
		strings.ReplaceAll(rfcPEM, "PUBLIC KEY", "SECRET"): "SECRET",
	} {
		path := standin.Save(t, []byte(content))
		if _, err := readiness.NewVerifier(path); err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.40q: got %v, want %q", content, err, words)
		}
	}
}

func TestTrustFolder(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) {
		t.Helper()
		path := filepath.Join(dir, name)
		expect(t, os.MkdirAll(filepath.Dir(path), 0o700), nil, "")
		expect(t, os.WriteFile(path, []byte(content), 0o600), nil, "")
	}
	write("db2.example.com", string(identity.Ephemeral().JWK()))
	write("README.md", "# Keys")
	for _, name := range []string{".db1.jwk", "db1.jwk~", "db1.jwk.disabled", "retired/db1.jwk"} {
		write(name, rfcJWK)
	}
	_, err := trusting(t, dir).Verify([]byte(signed(header, payload)))
	expect(t, err, readiness.ErrNotTrusted, rfcID)

	expect(t, os.Symlink("retired/db1.jwk", filepath.Join(dir, "db1.jwk")), nil, "")
	_, err = trusting(t, dir).Verify([]byte(signed(header, payload)))
	expect(t, err, nil, "")

	expect(t, os.Symlink("gone", filepath.Join(dir, "crl.pem")), nil, "")
	_, err = readiness.NewVerifier(dir)
	expect(t, err, os.ErrNotExist, "crl.pem")
}

func FuzzTrustFile(f *testing.F) {
	for _, seed := range []string{rfcJWK, rfcPEM, `{"keys":[` + rfcJWK + "]}", utf16(rfcJWK)} {
		f.Add([]byte(seed))
	}
	f.Add(append(read(f, "testdata/puppet/ca.pem"), read(f, "testdata/puppet/crl-db2-revoked.pem")...))
	stranger := readyDocument(identity.Ephemeral())
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := readiness.NewVerifier(standin.Save(t, data)); err == nil {
			_, err = v.Verify(stranger)
			expect(t, err, readiness.ErrNotTrusted, "")
		}
	})
}
