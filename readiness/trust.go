package readiness

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

const maxTrustFile = 64 << 20

var errPrivateKey = errors.New("this is a private key, which should stay on its node; give the public one")

// NewVerifier trusts the JWKs, JWK sets, PEM public keys and CA certificates in
// the given files and folders, except what the CRLs among them revoke.
//
// A key may answer only for the host after which its file is named, as db1.jwk is, or
// under whose name a JSON object holds it. One key in one file, with nothing else
// trusted, may answer at any address.
//
// In a folder it skips subfolders, hidden files, backups and READMEs. Any other
// file that it cannot read is an error, since that may have been a CRL.
func NewVerifier(paths ...string) (*Verifier, error) {
	v := &Verifier{keys: map[string][]string{}}
	oneFile := false
	for _, path := range paths {
		files, err := trustFiles(path)
		if err != nil {
			return nil, err
		}
		oneFile = slices.Equal(files, paths)
		for _, file := range files {
			if err := v.addFile(file); err != nil {
				return nil, err
			}
		}
	}
	if len(v.keys) == 0 && v.roots == nil {
		return nil, fmt.Errorf("no key or CA certificate to trust in %s", strings.Join(paths, ", "))
	}
	v.oneKey = oneFile && len(v.keys) == 1 && v.roots == nil
	return v, nil
}

func trustFiles(path string) ([]string, error) {
	if path == "" {
		return nil, errors.New("the path to trust is empty; is a shell variable unset?")
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the trusted keys: %w", err)
	}
	var files []string
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if info, err := os.Stat(file); !setAside(entry.Name()) && (err != nil || info.Mode().IsRegular()) {
			files = append(files, file)
		}
	}
	return files, nil
}

func setAside(name string) bool {
	switch ext := strings.ToLower(filepath.Ext(name)); ext {
	case ".bak", ".old", ".orig", ".disabled", ".dpkg-old", ".rpmsave":
		return true
	default:
		return name[0] == '.' || strings.HasSuffix(name, "~") || strings.EqualFold(name[:len(name)-len(filepath.Ext(name))], "README")
	}
}

func hostOfFile(path string) string {
	name := filepath.Base(path)
	switch ext := filepath.Ext(name); strings.ToLower(ext) {
	case ".jwk", ".jwks", ".json", ".pem", ".pub", ".der":
		return strings.TrimSuffix(name, ext)
	}
	return name
}

func (v *Verifier) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the trusted keys: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTrustFile+1))
	if err == nil && len(data) > maxTrustFile {
		err = errors.New("the file is over the limit of 64 MiB")
	}
	if err == nil {
		err = v.add(hostOfFile(path), data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (v *Verifier) add(host string, data []byte) error {
	switch text := savedText(data); {
	case len(text) == 0:
		return errors.New("the file is empty")
	case text[0] == '{' || text[0] == '[':
		return v.addJSON(host, text)
	case bytes.Contains(text, []byte("-----BEGIN ")):
		return v.addPEM(host, text)
	}
	for _, kind := range []string{"CERTIFICATE", "X509 CRL", "PUBLIC KEY"} {
		if v.addDER(host, kind, data) == nil {
			return nil
		}
	}
	return errors.New("this is not a JWK, JWK set, PEM public key, certificate or CRL; `readyd identity --json` prints a node's JWK")
}

// addJSON takes several values in a row, as appending to a file leaves them.
func (v *Verifier) addJSON(host string, data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("the JSON is damaged: %w", err)
		}
		if err := v.addKeys(host, value, 0); err != nil {
			return err
		}
	}
}

// addKeys takes a JWK, a JWK set, the {"id", "key"} of Salt's readyd.identity, and
// lists of these or objects that hold them by name, as Salt gives them by minion.
func (v *Verifier) addKeys(host string, value json.RawMessage, depth int) error {
	const maxDepth = 4
	var items []json.RawMessage
	var members map[string]json.RawMessage
	switch {
	case depth == maxDepth:
		return v.addJWK(host, value)
	case value[0] == '[' && json.Unmarshal(value, &items) == nil:
	case json.Unmarshal(value, &members) != nil, members["kty"] != nil, len(members) == 0:
		return v.addJWK(host, value)
	case bytes.HasPrefix(members["keys"], []byte("[")):
		return v.addKeys(host, members["keys"], depth+1)
	case members["key"] != nil && bytes.HasPrefix(members["id"], []byte(`"`)):
		return v.addJWK(host, members["key"])
	}
	for _, item := range items {
		if err := v.addKeys(host, item, depth+1); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := v.addKeys(name, members[name], depth+1); err != nil {
			return fmt.Errorf("under %.80q: %w", name, err)
		}
	}
	return nil
}

func (v *Verifier) addJWK(host string, data []byte) error {
	var jwk jose.JSONWebKey
	if data[0] != '{' {
		return errors.New("this is not a JWK; `readyd identity --json` prints one")
	}
	if err := jwk.UnmarshalJSON(data); err != nil {
		return fmt.Errorf("this is not a JWK (%s); `readyd identity --json` prints one", strings.TrimPrefix(err.Error(), "go-jose/go-jose: "))
	}
	if !jwk.IsPublic() {
		return errPrivateKey
	}
	return v.addKey(host, jwk.Key)
}

func (v *Verifier) addKey(host string, key crypto.PublicKey) error {
	id, err := NodeID(key)
	if err != nil {
		return err
	}
	hosts := v.keys[id]
	if name := canonicalHost(host); name != "" {
		hosts = append(hosts, name)
	}
	v.keys[id] = hosts
	return nil
}

func (v *Verifier) addPEM(host string, data []byte) error {
	var lines [][]byte // without the indentation that pasting leaves
	for line := range bytes.Lines(data) {
		lines = append(lines, bytes.TrimSpace(line))
	}
	data = bytes.Join(lines, []byte("\n"))
	// Decode passes over a damaged block in silence.
	for range max(bytes.Count(data, []byte("-----BEGIN ")), bytes.Count(data, []byte("-----END "))) {
		var block *pem.Block
		block, data = pem.Decode(data)
		if block == nil {
			return errors.New("a PEM block is damaged or cut short")
		}
		if err := v.addDER(host, block.Type, block.Bytes); err != nil {
			return err
		}
	}
	return nil
}

func (v *Verifier) addDER(host, kind string, der []byte) error {
	var item any
	var err error
	switch {
	case kind == "CERTIFICATE":
		item, err = x509.ParseCertificate(der)
	case kind == "X509 CRL":
		item, err = x509.ParseRevocationList(der)
	case kind == "PUBLIC KEY":
		item, err = x509.ParsePKIXPublicKey(der)
	case kind == "RSA PUBLIC KEY":
		item, err = x509.ParsePKCS1PublicKey(der)
	case strings.HasSuffix(kind, "PRIVATE KEY"):
		return errPrivateKey
	default:
		return fmt.Errorf("a PEM block of type %q is not a public key, certificate or CRL", kind)
	}
	if err != nil {
		return fmt.Errorf("cannot read the %s block: %w", kind, err)
	}
	switch item := item.(type) {
	case *x509.Certificate:
		if v.roots == nil {
			v.roots = x509.NewCertPool()
		}
		v.roots.AddCert(item)
	case *x509.RevocationList:
		v.crls = append(v.crls, item)
	default:
		return v.addKey(host, item)
	}
	return nil
}
