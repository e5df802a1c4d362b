package readiness

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// token is a compact JWS, taken apart. go-jose does not give the header's bytes,
// and takes more than one spelling of the same JWS.
type token struct {
	compact         string
	header, payload []byte
}

func splitJWS(compact string) (token, error) {
	malformed := errors.New("the signature is not a compact JWS")
	parts := strings.SplitN(compact, ".", 4)
	// The decoder would skip line ends.
	if len(parts) != 3 || strings.ContainsAny(compact, "\r\n") {
		return token{}, malformed
	}
	t := token{compact: compact}
	for i, into := range []*[]byte{&t.header, &t.payload, new([]byte)} {
		var err error
		if *into, err = base64.RawURLEncoding.Strict().DecodeString(parts[i]); err != nil {
			return token{}, malformed
		}
	}
	return t, nil
}

// signedBy checks the signature. The key decides the algorithm; the header's
// name for it must only fit.
func (t token) signedBy(key crypto.PublicKey, algorithm string) bool {
	jws, err := jose.ParseSignedCompact(t.compact, []jose.SignatureAlgorithm{jose.EdDSA, fullEdDSA, jose.ES256, jose.RS256})
	if err != nil {
		return false
	}
	if k, ok := key.(ed25519.PublicKey); ok && algorithm == fullEdDSA {
		key = fullEdDSAKey(k)
	}
	_, err = jws.Verify(key)
	return err == nil
}

// fullEdDSA is RFC 9864's name for EdDSA with Ed25519, which go-jose does not know.
const fullEdDSA = "Ed25519"

// fullEdDSAKey is a [jose.OpaqueVerifier].
type fullEdDSAKey ed25519.PublicKey

func (k fullEdDSAKey) VerifyPayload(input, signature []byte, _ jose.SignatureAlgorithm) error {
	return ed25519.VerifyWithOptions(ed25519.PublicKey(k), input, signature, &ed25519.Options{})
}

// document returns the payload, which must be a JSON object with members, with
// the JWS as its last member.
func (t token) document() []byte {
	open := bytes.TrimSuffix(bytes.TrimSpace(t.payload), []byte("}"))
	doc := make([]byte, 0, len(open)+len(t.compact)+10)
	doc = append(append(doc, open...), `,"jws":"`...)
	return append(append(doc, t.compact...), `"}`...)
}
