package readiness

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"math/big"
	"strings"
)

// token is a compact JWS, taken apart.
type token struct {
	compact                    string
	header, payload, signature []byte
}

func splitJWS(compact string) (token, error) {
	malformed := errors.New("the signature is not a compact JWS")
	parts := strings.SplitN(compact, ".", 4)
	// The decoder would skip line ends.
	if len(parts) != 3 || strings.ContainsAny(compact, "\r\n") {
		return token{}, malformed
	}
	t := token{compact: compact}
	for i, into := range []*[]byte{&t.header, &t.payload, &t.signature} {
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
	input := []byte(t.compact[:strings.LastIndexByte(t.compact, '.')])
	switch k := key.(type) {
	case ed25519.PublicKey:
		return (algorithm == "EdDSA" || algorithm == "Ed25519") && ed25519.Verify(k, input, t.signature)
	case *rsa.PublicKey:
		sum := sha256.Sum256(input)
		return algorithm == "RS256" && rsa.VerifyPKCS1v15(k, crypto.SHA256, sum[:], t.signature) == nil
	case *ecdsa.PublicKey:
		sum := sha256.Sum256(input)
		return algorithm == "ES256" && len(t.signature) == 64 &&
			ecdsa.Verify(k, sum[:], new(big.Int).SetBytes(t.signature[:32]), new(big.Int).SetBytes(t.signature[32:]))
	}
	return false
}

// document returns the payload, which must be a JSON object with members, with
// the JWS as its last member.
func (t token) document() []byte {
	open := bytes.TrimSuffix(bytes.TrimSpace(t.payload), []byte("}"))
	doc := make([]byte, 0, len(open)+len(t.compact)+10)
	doc = append(append(doc, open...), `,"jws":"`...)
	return append(append(doc, t.compact...), `"}`...)
}
