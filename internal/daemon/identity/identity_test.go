package identity

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/readyd/readyd/readiness"
)

const (
	sampleMachine = "0123456789abcdef0123456789abcdef"
	sampleID      = "90facafe-a9b1-8566-9854-0f70c0117a22"
	puppet        = "../../../readiness/testdata/puppet/"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func folderWith(t *testing.T, name string, content []byte) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFirstStartsAgreeOnOnePrivateKey(t *testing.T) {
	dir := t.TempDir()
	ids := make([]string, 4)
	var starts sync.WaitGroup
	for i := range ids {
		starts.Go(func() { ids[i] = must(Open(dir, Options{MachineID: "a"})).ID() })
	}
	starts.Wait()
	for _, id := range ids {
		if id != ids[0] {
			t.Fatalf("got %v", ids)
		}
	}
	if files := must(os.ReadDir(dir)); len(files) != 1 || must(files[0].Info()).Mode() != 0o600 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestOnlyAnotherMachineGetsANewKey(t *testing.T) {
	dir := folderWith(t, keyFileName, must(os.ReadFile("../../../testdata/stored/v1/identity.json")))
	id := func(machine string) string { return must(Open(dir, Options{MachineID: machine})).ID() }
	if id(sampleMachine) != sampleID || id("") != sampleID {
		t.Fatal("the stored key was not used")
	}
	if clone := id("another"); clone == sampleID || id("another") != clone {
		t.Error("a clone did not get and keep a key of its own")
	}
}

func TestAnUnreadableKeyIsNeverReplaced(t *testing.T) {
	good := string(must(os.ReadFile("../../../testdata/stored/v1/identity.json")))
	for content, words := range map[string]string{
		"":                                       "damaged",
		"{}":                                     "damaged",
		good[:90]:                                "damaged",
		strings.Replace(good, "nWGx", "nWGy", 1): "damaged",
		strings.Replace(good, sampleMachine, "1"+sampleMachine, 1):   "damaged",
		strings.Replace(good, `"version": 1`, `"version": 2`, 1):     "upgrade readyd",
		`{"version": 7, "ed25519_seed": {"stored_in": "somewhere"}}`: "upgrade readyd",
	} {
		dir := folderWith(t, keyFileName, []byte(content))
		for _, machine := range []string{sampleMachine, "another"} {
			if _, err := Open(dir, Options{MachineID: machine}); err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("%q: got %v", content, err)
			}
		}
		if string(must(os.ReadFile(filepath.Join(dir, keyFileName)))) != content {
			t.Errorf("%q was replaced", content)
		}
	}
	dir := t.TempDir()
	if err := os.Symlink("unmounted/key", filepath.Join(dir, keyFileName)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, Options{}); err == nil {
		t.Error("a dangling link was replaced")
	}
}

func TestAJOSELibraryVerifiesWithTheJWK(t *testing.T) {
	for _, i := range []*Identity{Ephemeral(), must(Open("", Options{Key: puppet + "db1.key", Certificate: puppet + "db1.pem"}))} {
		s := &readiness.Statement{Version: 1, Role: "web", Node: readiness.Node{ID: i.ID(), Name: i.Name()}, JWS: "old"}
		document := must(i.Sign(s))
		if !bytes.Equal(document, must(json.Marshal(s))) {
			t.Errorf("the document is not the statement: %s", document)
		}
		var key jose.JSONWebKey
		if err := key.UnmarshalJSON(i.JWK()); err != nil || !key.IsPublic() || key.KeyID != i.ID() {
			t.Fatalf("the JWK is %s: %v", i.JWK(), err)
		}
		payload := must(must(jose.ParseSignedCompact(s.JWS, []jose.SignatureAlgorithm{jose.SignatureAlgorithm(key.Algorithm)})).Verify(key))
		s.JWS = ""
		if !bytes.Equal(payload, must(json.Marshal(s))) {
			t.Errorf("the payload is %s", payload)
		}
	}
}

func TestCertificateMistakes(t *testing.T) {
	for words, o := range map[string]Options{
		"both or neither":           {Key: puppet + "db1.key"},
		"does not match":            {Key: puppet + "db2.key", Certificate: puppet + "db1.pem"},
		"may have been switched":    {Key: puppet + "db1.pem", Certificate: puppet + "db1.key"},
		"agent.key: open":           {Key: puppet + "gone", Certificate: puppet + "db1.pem"},
		"not a regular file":        {Key: puppet, Certificate: puppet + "db1.pem"},
		`is for "db1.example.com":`: {Key: puppet + "db1.key", Certificate: puppet + "db1.pem", Name: "db1"},
	} {
		if _, err := Open("", o); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
