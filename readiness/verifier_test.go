package readiness_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/daemon/identity"
	"github.com/readyd/readyd/internal/testkit/standin"
	"github.com/readyd/readyd/readiness"
)

// The key of RFC 8037, appendix A.
const (
	rfcSeed = "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"
	rfcJWK  = `{"kty":"OKP","crv":"Ed25519","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`
	rfcID   = "90facafe-a9b1-8566-9854-0f70c0117a22" // of the thumbprint kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k

	header  = `{"alg":"EdDSA","typ":"readyd-statement","jwk":` + rfcJWK + `}`
	payload = `{"version":1,"node":{"id":"` + rfcID + `","labels":{"a":"1","A":"2"}},"role":"web","state":"failed",` +
		`"sequence":9007199254740993,"verified_age":12.5,"probes":[{"name":"a","later":[1,{"x":null}]}],"new":"<&>"}`
)

func signed(header, payload string) string {
	b64 := base64.RawURLEncoding
	seed, _ := b64.DecodeString(rfcSeed)
	input := b64.EncodeToString([]byte(header)) + "." + b64.EncodeToString([]byte(payload))
	return input + "." + b64.EncodeToString(ed25519.Sign(ed25519.NewKeyFromSeed(seed), []byte(input)))
}

func document(plain, jws string) string { return plain[:len(plain)-1] + `,"jws":"` + jws + `"}` }

func swap(s, old, replacement string) string {
	if !strings.Contains(s, old) {
		panic(old + " is not there")
	}
	return strings.Replace(s, old, replacement, 1)
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readyDocument(i *identity.Identity) []byte {
	n := standin.NewNode(i)
	n.Set("web", "v1", readiness.Ready)
	return n.Document("web", "")
}

func TestVerifyAcceptsAnySpellingAndGivesBackWhatWasSigned(t *testing.T) {
	v, jws := trusting(t, standin.Save(t, []byte(rfcJWK))), signed(header, payload)
	want := document(payload, jws)
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(want), "", "\t"); err != nil {
		t.Fatal(err)
	}
	for name, input := range map[string]string{
		"as sent":     want,
		"bare":        jws + "\n",
		"quoted":      `"` + jws + `"`,
		"indented":    "\uFEFF" + strings.ReplaceAll(indented.String(), "\n", "\r\n"),
		"UTF-16":      utf16(want),
		"reordered":   `{"jws":"` + jws + `",` + payload[1:],
		"same number": swap(want, "12.5", "0.1250E+2"),
		"escaped":     swap(want, "<&>", `\u003c&>`),
	} {
		s, err := v.Verify([]byte(input))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		if got, _ := s.MarshalJSON(); string(got) != want || s.State != readiness.Failed || s.Identity() != rfcID {
			t.Errorf("%s: got %s", name, got)
		}
		again, _ := json.MarshalIndent(*s, "", " ")
		if _, err := v.Verify(again); err != nil {
			t.Errorf("%s, marshalled: %v", name, err)
		}
	}
	if _, err := v.Verify([]byte(signed(swap(header, "EdDSA", "Ed25519"), payload))); err != nil {
		t.Errorf("the algorithm's other name: %v", err)
	}
}

func utf16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestVerifyRefuses(t *testing.T) {
	jws := signed(header, payload)
	good := document(payload, jws)
	for name, c := range map[string][2]string{
		"changed state":       {swap(good, `"failed"`, `"ready"`), "differ"},
		"duplicate first":     {swap(good, `{"version"`, `{"state":"ready","version"`), "twice"},
		"duplicate last":      {swap(good, `"jws"`, `"state":"ready","jws"`), "twice"},
		"escaped duplicate":   {swap(good, `"jws"`, `"st\u0061te":"ready","jws"`), "twice"},
		"nested duplicate":    {swap(good, `{"x":null}`, `{"x":1,"x":null}`), "twice"},
		"case variant":        {swap(good, `"jws"`, `"State":"ready","jws"`), "differ"},
		"case variant of jws": {swap(good, `"jws"`, `"JWS"`), "not signed"},
		"added null":          {swap(good, `"jws"`, `"nonce":null,"jws"`), "differ"},
		"unknown field gone":  {swap(good, `,"new":"<&>"`, ""), "differ"},
		"nearly the number":   {swap(good, "740993", "740992"), "differ"},
		"number as text":      {swap(good, "12.5", `"12.5"`), "differ"},
		"two documents":       {good + good, "not valid JSON"},
		"deep":                {swap(good, `"<&>"`, strings.Repeat("[", 1e5)+strings.Repeat("]", 1e5)), "not valid JSON"},
		"a list":              {"[" + good + "]", "a list"},
		"empty":               {" \n", "empty"},
		"huge":                {good + strings.Repeat(" ", 1<<20), "1 MiB"},
		"line end in the JWS": {jws[:len(jws)-9] + "\n" + jws[len(jws)-9:], "compact"},
		"no signature":        {jws[:strings.LastIndex(jws, ".")+1], "does not match"},
		"alg none":            {signed(swap(header, "EdDSA", "none"), payload), "does not match"},
		"alg HS256":           {signed(swap(header, "EdDSA", "HS256"), payload), "does not match"},
		"another typ":         {signed(swap(header, "readyd-statement", "JWT"), payload), "type"},
		"crit":                {signed(swap(header, `"alg"`, `"crit":["b64"],"alg"`), payload), "extension"},
		"no key":              {signed(swap(header, `"jwk"`, `"x"`), payload), "neither"},
		"symmetric key":       {signed(swap(header, rfcJWK, `{"kty":"oct","k":"AAAA"}`), payload), "must be Ed25519"},
		"another node's id":   {signed(header, swap(payload, "90fa", "00fa")), "node.id"},
		"later version":       {signed(header, swap(payload, `"version":1`, `"version":2`)), "upgrade"},
		"no version":          {signed(header, swap(payload, `"version":1,`, "")), "not a statement"},
		"signed duplicate":    {signed(header, swap(payload, `"role"`, `"state":"ready","role"`)), "twice"},
		"signed, unknown key": {signed(header, swap(payload, `{"x":null}`, `{"x":1,"x":null}`)), "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readiness.InsecureVerifier().Verify([]byte(c[0]))
			expect(t, err, readiness.ErrNotTrusted, c[1])
		})
	}
}

func TestEveryByteMatters(t *testing.T) {
	good := []byte(document(payload, signed(header, payload)))
	v := trusting(t, standin.Save(t, []byte(rfcJWK)))
	for i := range good {
		for _, bit := range []byte{0x01, 0x20} {
			changed := bytes.Clone(good)
			changed[i] ^= bit
			if _, err := v.Verify(changed); err == nil {
				t.Errorf("accepted %s", changed)
			}
		}
	}
}

func TestAStatementOfVersion1StillVerifies(t *testing.T) {
	s, err := trusting(t, "../testdata/stored/v1/statement.jwk").Verify(read(t, "../testdata/stored/v1/statement.json"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, s.Check("1.4.2", s.IssuedAt), nil, "")
	expect(t, s.Check("", s.IssuedAt.Add(-time.Second)), nil, "")
	expect(t, s.Check("1.4.3", s.IssuedAt), readiness.ErrPending, "on deployment 1.4.2")
	expect(t, s.Check("1.4.3", s.ExpiresAt), readiness.ErrNoAnswer, "expired")
	expect(t, s.Check("", s.IssuedAt.Add(-time.Hour)), readiness.ErrNoAnswer, "future")
	s.State = readiness.Failed
	expect(t, s.Check("", s.ExpiresAt), readiness.ErrFailed, "failed")
}

func TestCertificates(t *testing.T) {
	root, tomorrow := standin.NewCA(t, "root"), time.Now().Add(24*time.Hour)
	middle := root.Issue(t, "middle", standin.AsCA)
	host, other := middle.Issue(t, "db1"), middle.Issue(t, "db2")
	namesake := standin.NewCA(t, "root").Issue(t, "middle", standin.AsCA)
	expired := func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Hour) }
	key := standin.Save(t, host.Identity(t).JWK())
	for name, c := range map[string]struct {
		signer *standin.Certificate
		trust  []string
		words  string // "" if it is trusted
	}{
		"by the root":           {host, []string{root.File}, ""},
		"by the intermediate":   {host, []string{middle.File}, ""},
		"by its key":            {host, []string{key}, ""},
		"by key, beside a CA":   {host, []string{key, namesake.File}, ""},
		"another is revoked":    {host, []string{root.File, middle.CRL(t, tomorrow, other)}, ""},
		"a namesake's CRL":      {host, []string{root.File, namesake.CRL(t, tomorrow, host)}, ""},
		"old and new CRL":       {host, []string{root.File, middle.CRL(t, time.Now()), middle.CRL(t, tomorrow)}, ""},
		"another's key":         {other, []string{key}, "not issued by a trusted CA"},
		"a namesake CA":         {host, []string{namesake.File}, "not issued by a trusted CA"},
		"issued by a host":      {host.Issue(t, "db3"), []string{root.File}, "certificate"},
		"revoked":               {host, []string{root.File, middle.CRL(t, tomorrow, host)}, "the certificate was revoked"},
		"revoked, key trusted":  {host, []string{key, root.File, middle.CRL(t, tomorrow, host)}, "was revoked"},
		"revoked, no CA given":  {host, []string{key, middle.CRL(t, tomorrow, host)}, "was revoked"},
		"revoked CA":            {host, []string{root.File, middle.File, root.CRL(t, tomorrow, middle)}, "the CA's certificate was revoked"},
		"CRL has run out":       {host, []string{root.File, middle.CRL(t, time.Now().Add(-time.Hour))}, "ran out"},
		"expired":               {middle.Issue(t, "db1", expired), []string{root.File}, "the certificate expired"},
		"expired CA":            {root.Issue(t, "old", standin.AsCA, expired).Issue(t, "db1"), []string{root.File}, "certificate"},
		"not valid yet":         {middle.Issue(t, "db1", func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }), []string{root.File}, "not valid until"},
		"not meant for signing": {middle.Issue(t, "db1", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement }), []string{root.File}, "signing"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := trusting(t, c.trust...).Verify(readyDocument(c.signer.Identity(t)))
			if c.words == "" {
				expect(t, err, nil, "")
			} else {
				expect(t, err, readiness.ErrNotTrusted, c.words)
			}
		})
	}

	n := standin.NewNode(host.Identity(t))
	n.Set("web", "v1", readiness.Ready)
	n.Configure(func(s *standin.Settings) { s.Forge = func(s *readiness.Statement) { s.Node.Name = "db2" } })
	_, err := trusting(t, root.File).Verify(n.Document("web", ""))
	expect(t, err, readiness.ErrNotTrusted, "node.name")
}

func TestPuppetCertificates(t *testing.T) {
	const dir = "testdata/puppet/"
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
		var documents [][]byte
		site := trusting(t, dir+"ca.pem", dir+"crl.pem")
		for _, host := range []string{"db1", "db2"} {
			i, err := identity.Open("", identity.Options{Key: dir + host + ".key", Certificate: dir + host + ".pem"})
			if err != nil {
				t.Fatal(err)
			}
			documents = append(documents, readyDocument(i))
			if s, err := site.Verify(documents[len(documents)-1]); err != nil || s.Identity() != fmt.Sprintf("dns:%s.example.com", host) {
				t.Fatalf("%s: %v, %v", host, s, err)
			}
		}
		for _, v := range []*readiness.Verifier{trusting(t, dir+"ca.pem", dir+"crl-db2-revoked.pem"), trusting(t, dir+"db1.pub"), trusting(t, dir+"db1.pem")} {
			_, err := v.Verify(documents[0])
			expect(t, err, nil, "")
			_, err = v.Verify(documents[1])
			expect(t, err, readiness.ErrNotTrusted, "")
		}
		// A verifier that has seen a certificate must still notice its end.
		time.Sleep(time.Until(time.Date(2039, 1, 1, 0, 0, 0, 0, time.UTC)))
		_, err := site.Verify(documents[0])
		expect(t, err, readiness.ErrNotTrusted, "expired")
	})
}

func FuzzVerify(f *testing.F) {
	jws := signed(header, payload)
	f.Add([]byte(jws))
	f.Add([]byte(document(payload, jws)))
	f.Add(read(f, "../testdata/stored/v1/statement.json"))
	v := trusting(f, standin.Save(f, []byte(rfcJWK)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = readiness.InsecureVerifier().Verify(data)
		s, err := v.Verify(data)
		if err != nil {
			expect(t, err, readiness.ErrNotTrusted, "")
			return
		}
		// What a careless reader sees in the plain fields must be what was signed.
		var plain readiness.Statement
		if s.JWS != jws || json.Unmarshal(data, &plain) == nil && (plain.State != s.State || plain.Sequence != s.Sequence) {
			t.Errorf("accepted %q", data)
		}
	})
}

// FuzzSignedPayload reaches the code behind the signature check.
func FuzzSignedPayload(f *testing.F) {
	f.Add(header, payload)
	f.Fuzz(func(t *testing.T, header, payload string) {
		v := readiness.InsecureVerifier()
		s, err := v.Verify([]byte(signed(header, payload)))
		if err != nil {
			return
		}
		again, err := json.Marshal(s)
		if err == nil {
			_, err = v.Verify(again)
		}
		if err != nil {
			t.Errorf("it does not verify once marshalled: %v", err)
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	v, document := readiness.InsecureVerifier(), read(b, "../testdata/stored/v1/statement.json")
	for b.Loop() {
		if _, err := v.Verify(document); err != nil {
			b.Fatal(err)
		}
	}
}
