package readiness

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	statementVersion = 1
	statementType    = "readyd-statement"
	maxStatement     = 1 << 20
	maxSigners       = 1 << 14
)

// Verifier checks that statements are intact and come from trusted nodes. It is
// safe for concurrent use. A nil or zero Verifier trusts nobody.
type Verifier struct {
	anyKey bool
	// keys holds the names that each trusted key may answer for, by its node id.
	keys map[string][]string
	// oneKey means that a single key was named, and so says by itself who must answer.
	oneKey bool
	roots  *x509.CertPool // nil if there are none
	crls   []*x509.RevocationList

	mu      sync.Mutex
	signers map[[sha256.Size]byte]*signer // by the hash of their JWS header
}

// signer is a trusted JWS header. It is remembered because a chain of RSA-4096
// certificates costs far more to check than the statement does.
type signer struct {
	key       crypto.PublicKey
	algorithm string
	id        string
	name      string   // from its certificate, if it has one
	hosts     []string // all that its certificate names
	vouched   bool     // a trusted CA stands behind name
	until     time.Time
}

// InsecureVerifier trusts any key. It still refuses a damaged statement, but
// whoever can answer in a node's place can make up a verdict.
func InsecureVerifier() *Verifier { return &Verifier{anyKey: true} }

// Verify checks a statement, or its bare JWS, and returns what was signed. Its
// error is an [ErrNotTrusted].
//
// It does not ask whether the statement is current or says ready: see
// [Statement.Check] for a stored copy, and [Client] for a live answer.
func (v *Verifier) Verify(document []byte) (*Statement, error) {
	if v == nil {
		return nil, distrust("no keys were given to verify with")
	}
	if len(document) > maxStatement {
		return nil, distrust("the statement is over the limit of 1 MiB")
	}
	document = savedText(document)
	compact, err := findJWS(document)
	if err != nil {
		return nil, distrust("%v", err)
	}
	t, err := splitJWS(compact)
	if err != nil {
		return nil, distrust("%v", err)
	}
	by, err := v.signer(t.header)
	if err != nil {
		return nil, distrust("%v", err)
	}
	if !t.signedBy(by.key, by.algorithm) {
		return nil, distrust("the signature does not match")
	}
	s := &Statement{}
	if err = decodeStrictly(t.payload, s); err == nil {
		// That passed over the fields of later versions, which must be unambiguous too.
		err = decodeStrictly(t.payload, new(any))
	}
	switch {
	case s.Version > statementVersion:
		return nil, distrust("the statement has version %d, and this reader knows %d: upgrade it", s.Version, statementVersion)
	case err != nil:
		return nil, distrust("the signed payload %v", err)
	case s.Version != statementVersion || s.Role == "" || s.JWS != "":
		return nil, distrust("the signed payload is not a statement")
	case s.Node.ID != by.id:
		return nil, distrust("node.id is not that of the signing key, %s", by.id)
	case by.name != "" && s.Node.Name != by.name:
		return nil, distrust("node.name is not the certificate's name")
	}
	if document[0] == '{' {
		if err := compareDocuments(document, t.document()); err != nil {
			return nil, distrust("%v", err)
		}
	}
	s.JWS, s.verified = compact, compact
	s.hosts, s.anyHost = v.keys[by.id], v.anyKey || v.oneKey
	if by.vouched {
		s.certName, s.hosts = by.name, slices.Concat(by.hosts, s.hosts)
	}
	return s, nil
}

func findJWS(document []byte) (string, error) {
	if len(document) == 0 {
		return "", errors.New("the statement is empty")
	}
	if document[0] == '[' {
		return "", errors.New("this is a list, not one statement")
	}
	if document[0] != '{' {
		// A JWS that was picked out with jq, without -r, is in quotes.
		return string(bytes.Trim(document, `"`)), nil
	}
	// An agent puts it last. The caller compares the whole document with what was signed.
	const member = `,"jws":"`
	if i := bytes.LastIndex(document, []byte(member)); i >= 0 {
		if value, last := bytes.CutSuffix(document[i+len(member):], []byte(`"}`)); last && !bytes.ContainsAny(value, `"\`) {
			return string(value), nil
		}
	}
	var plain struct {
		JWS string `json:"jws"`
	}
	if err := decodeStrictly(document, &plain); err != nil {
		return "", errors.New("the statement " + err.Error())
	}
	if plain.JWS == "" {
		return "", errors.New("the statement is not signed")
	}
	return plain.JWS, nil
}

func compareDocuments(plain, signed []byte) error {
	if bytes.Equal(plain, signed) {
		return nil
	}
	var a, b any
	if err := decodeStrictly(plain, &a); err != nil {
		return errors.New("the statement " + err.Error())
	}
	if decodeStrictly(signed, &b) != nil || !sameJSON(a, b) {
		return errors.New("the plain fields differ from the signed ones")
	}
	return nil
}

func (v *Verifier) signer(header []byte) (*signer, error) {
	hash, now := sha256.Sum256(header), time.Now()
	v.mu.Lock()
	s := v.signers[hash]
	v.mu.Unlock()
	if s != nil && (s.until.IsZero() || now.Before(s.until)) {
		return s, nil
	}
	s, err := v.readHeader(header, now)
	if err != nil {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.signers == nil || len(v.signers) >= maxSigners {
		v.signers = map[[sha256.Size]byte]*signer{}
	}
	v.signers[hash] = s
	return s, nil
}

func (v *Verifier) readHeader(data []byte, now time.Time) (*signer, error) {
	var header struct {
		Algorithm string          `json:"alg"`
		Type      string          `json:"typ"`
		Critical  []string        `json:"crit"`
		Key       json.RawMessage `json:"jwk"`
		Chain     [][]byte        `json:"x5c"`
	}
	if err := decodeStrictly(data, &header); err != nil {
		return nil, errors.New("the JWS header " + err.Error())
	}
	if header.Type != statementType {
		return nil, errors.New("the JWS is not of type " + statementType)
	}
	if header.Critical != nil {
		return nil, errors.New("the JWS needs an extension that this reader does not know")
	}
	s := &signer{algorithm: header.Algorithm}
	chain, err := parseChain(header.Chain)
	if err != nil {
		return nil, err
	}
	if len(chain) > 0 {
		s.key, s.name, s.hosts = chain[0].PublicKey, certificateName(chain[0]), certificateHosts(chain[0])
	} else {
		var jwk jose.JSONWebKey
		if jwk.UnmarshalJSON(header.Key) != nil {
			return nil, errors.New("the JWS header holds neither a key nor a certificate")
		}
		s.key = jwk.Key
	}
	if s.id, err = NodeID(s.key); err != nil {
		return nil, err
	}
	if v.anyKey {
		return s, nil
	}
	_, trusted := v.keys[s.id]
	if len(chain) > 0 {
		// A CA's "no" outranks a trusted key; only its silence does not.
		s.until, err = v.checkChain(chain, now)
		s.vouched = err == nil
		if !errors.Is(err, errUnknownCA) || !trusted {
			return s, err
		}
		if s.until, err = v.checkRevocation(chain[0], nil, now); err != nil {
			return nil, errors.New("the certificate " + err.Error())
		}
	}
	if !trusted {
		return nil, errors.New("the key of node " + s.id + " is not among the trusted ones")
	}
	return s, nil
}
