// Package identity holds the node's key, and signs statements with it.
package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/go-jose/go-jose/v4"

	"github.com/readyd/readyd/readiness"
)

// Options says who the node is.
type Options struct {
	// MachineID tells a cloned image from its original. "" means not known.
	MachineID string
	// Name is "" for the certificate's name, or else the host's.
	Name string
	// Key and Certificate name PEM files to sign with in place of the node's own key.
	Key, Certificate string
}

// Identity signs as one node. It is safe for concurrent use.
type Identity struct {
	id, name string
	key      crypto.Signer
	jwk      []byte
	header   string // the encoded JWS header, the same for every statement
}

// Open returns the node's identity. Without a certificate it uses the key in
// stateDir, and makes one at first use or when the machine id has changed.
func Open(stateDir string, o Options) (*Identity, error) {
	if o.Key != "" || o.Certificate != "" {
		return fromCertificate(o)
	}
	key, err := ownKey(stateDir, o.MachineID)
	if err != nil {
		return nil, err
	}
	return newIdentity(key, o.Name, nil)
}

// Ephemeral returns a new identity that is stored nowhere.
func Ephemeral() *Identity {
	i, err := newIdentity(newKey(), "", nil)
	if err != nil {
		panic(err) // Only a key of an unfit kind is refused.
	}
	return i
}

func newKey() ed25519.PrivateKey {
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	return ed25519.NewKeyFromSeed(seed)
}

func newIdentity(key crypto.Signer, name string, chain [][]byte) (*Identity, error) {
	id, err := readiness.NodeID(key.Public())
	if err != nil {
		return nil, err
	}
	if name == "" {
		// The name is for display, so a node can do without one.
		name, _ = os.Hostname()
	}
	header := struct {
		Algorithm string           `json:"alg"`
		Type      string           `json:"typ"`
		KeyID     string           `json:"kid"`
		Key       *jose.JSONWebKey `json:"jwk,omitempty"`
		Chain     [][]byte         `json:"x5c,omitempty"`
	}{Algorithm: algorithm(key), Type: "readyd-statement", KeyID: id, Chain: chain}
	if chain == nil {
		header.Key = &jose.JSONWebKey{Key: key.Public()}
	}
	encoded, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	jwk, err := jose.JSONWebKey{Key: key.Public(), KeyID: id, Algorithm: header.Algorithm, Use: "sig"}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return &Identity{id: id, name: name, key: key, jwk: jwk, header: base64.RawURLEncoding.EncodeToString(encoded)}, nil
}

func algorithm(key crypto.Signer) string {
	switch key.(type) {
	case *rsa.PrivateKey:
		return "RS256"
	case *ecdsa.PrivateKey:
		return "ES256"
	}
	return "EdDSA"
}

// ID returns the UUID that derives from the public key.
func (i *Identity) ID() string { return i.id }

// Name returns the name that statements must carry.
func (i *Identity) Name() string { return i.name }

// JWK returns the public key. The caller must not change it.
func (i *Identity) JWK() []byte { return i.jwk }

// Sign sets s.JWS and returns the whole JSON document. It signs s as it is, so
// s.Node must hold ID and Name.
func (i *Identity) Sign(s *readiness.Statement) (document []byte, err error) {
	// The bare type has no MarshalJSON, whose output would be scanned a second time.
	type bare readiness.Statement
	s.JWS = ""
	payload, err := json.Marshal((*bare)(s))
	if err != nil {
		return nil, fmt.Errorf("cannot encode the statement: %w", err)
	}
	b64 := base64.RawURLEncoding
	document = make([]byte, 0, len(payload)+len(i.header)+b64.EncodedLen(len(payload))+128)
	document = append(append(document, payload[:len(payload)-1]...), `,"jws":"`...)
	start := len(document)
	document = b64.AppendEncode(append(append(document, i.header...), '.'), payload)
	signature, err := i.signature(document[start:])
	if err != nil {
		return nil, fmt.Errorf("cannot sign the statement: %w", err)
	}
	document = b64.AppendEncode(append(document, '.'), signature)
	s.JWS = string(document[start:])
	return append(document, `"}`...), nil
}

func (i *Identity) signature(input []byte) ([]byte, error) {
	switch key := i.key.(type) {
	case ed25519.PrivateKey:
		return ed25519.Sign(key, input), nil
	case *rsa.PrivateKey:
		sum := sha256.Sum256(input)
		return rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	case *ecdsa.PrivateKey:
		sum := sha256.Sum256(input)
		r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
		if err != nil {
			return nil, err
		}
		pair := make([]byte, 64)
		r.FillBytes(pair[:32])
		s.FillBytes(pair[32:])
		return pair, nil
	}
	return nil, errors.New("unknown kind of key")
}
