package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

// maxPEMSize is far above any bundle of CAs.
const maxPEMSize = 64 << 20

// TLS is a tls key: true, or a table of ca, cert, key, server_name, any_name, insecure,
// valid_for and same_as. Its files are read when first used, and again whenever they change.
type TLS struct {
	ca, cert, key string
	serverName    string
	insecure      bool
	anyName       bool
	validFor      time.Duration
	sameAs        string

	mu     sync.Mutex
	stamp  string // of the files that loaded was made from
	loaded *tls.Config
}

// TLS reads TLS settings, and returns nil if they are absent or false.
func (t *Table) TLS(key string) *TLS {
	t.asks(key, "tls", nil)
	e, ok := t.get(key)
	if !ok {
		return nil
	}
	switch v := e.value.(type) {
	case bool:
		if noted(t, key, v) {
			return &TLS{}
		}
	case map[string]any:
		sub := newTable(t.path+"."+key, e.at, t.found)
		sub.setAll(e)
		s := &TLS{
			ca:         sub.Path("ca"),
			cert:       sub.Path("cert"),
			key:        sub.Path("key"),
			serverName: sub.String("server_name", ""),
			insecure:   sub.Bool("insecure", false),
		}
		if s.cert != "" || s.key != "" {
			sub.Require("cert", "key")
		}
		if t.path != "agent" { // whose listener is shown no server's certificate
			if s.insecure && s.ca != "" {
				t.Errorf(key, "%s has insecure, so any certificate is accepted and ca checks nothing; remove one of them, or write any_name = true in place of insecure", key)
			}
			s.anyName = sub.Bool("any_name", false)
			if s.anyName && s.ca == "" {
				t.Errorf(key, "%s has any_name but no ca, so anyone's public certificate would do; add ca", key)
			}
			s.validFor, s.sameAs = sub.Duration("valid_for", 0, time.Second), sub.Path("same_as")
		}
		for _, file := range []string{"ca", "same_as"} {
			if sub.Has(file) {
				sub.Require(file)
			}
		}
		noted(t, key, sub.public)
		return s
	default:
		t.Errorf(key, `%s must be true, or a table as in { ca = "FILE" }, not %s`, key, kindOf(v))
	}
	return nil
}

// Client returns settings for a connection to host, which server_name overrides.
// A nil TLS gives the system's defaults.
func (s *TLS) Client(host string) (*tls.Config, error) {
	if s == nil {
		s = &TLS{}
	}
	c, err := s.load()
	if err != nil {
		return nil, err
	}
	if c.ServerName == "" {
		c.ServerName = host
	}
	if s.insecure {
		acceptOldServers(c)
	}
	if s.validFor > 0 || s.sameAs != "" {
		if c.VerifyConnection, err = s.certificateCheck(); err != nil {
			return nil, err
		}
	}
	if s.anyName {
		checkOnlyTheCA(c)
	}
	return c, nil
}

// acceptOldServers offers what crypto/tls leaves out by default, and curl -k does not.
func acceptOldServers(c *tls.Config) {
	c.MinVersion, c.Renegotiation = tls.VersionTLS10, tls.RenegotiateOnceAsClient
	for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
		if strings.Contains(suite.Name, "AES") || !suite.Insecure {
			c.CipherSuites = append(c.CipherSuites, suite.ID)
		}
	}
}

// Server returns settings for a listener. With ca set, clients must show a
// certificate that it signed. A renewal replaces two files, one after the other,
// so the last pair that worked stays in use until the files make a pair again.
func (s *TLS) Server() (*tls.Config, error) {
	c, err := s.load()
	s.mu.Lock()
	working := s.loaded
	s.mu.Unlock()
	if err != nil && working != nil {
		// The CA is read afresh: one that was withdrawn must let nobody in.
		if c, err = (&TLS{ca: s.ca}).load(); err == nil {
			c.Certificates = working.Certificates
		}
	}
	if err == nil && s.ca != "" {
		c.ClientCAs, c.ClientAuth = c.RootCAs, tls.RequireAndVerifyClientCert
	}
	return c, err
}

func (s *TLS) load() (*tls.Config, error) {
	var stamp string
	for _, path := range []string{s.ca, s.cert, s.key} {
		if path == "" {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the TLS file %s: %w", path, text.WithoutPath(err))
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("the TLS file %s is not a regular file", path)
		}
		// Not the modification time, which installers set back.
		stat := info.Sys().(*syscall.Stat_t)
		stamp += fmt.Sprintln(stat.Ino, stat.Ctim, stat.Size)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded != nil && stamp == s.stamp {
		return s.loaded.Clone(), nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.serverName, InsecureSkipVerify: s.insecure}
	if s.ca != "" {
		pem, err := files.Read(s.ca, maxPEMSize)
		if err != nil {
			return nil, fmt.Errorf("cannot read the TLS file %s: %w", s.ca, text.WithoutPath(err))
		}
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", s.ca)
		}
	}
	if s.cert != "" {
		pair, err := readPair(s.cert, s.key)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w", s.cert, s.key, err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	s.loaded, s.stamp = c, stamp
	return c.Clone(), nil
}

func readPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := files.Read(certFile, maxPEMSize)
	key, keyErr := files.Read(keyFile, maxPEMSize)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
