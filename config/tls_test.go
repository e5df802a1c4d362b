package config

import (
	"bytes"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTLSFileReplacedWithTheSameSizeAndDateIsReadAgain(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s := &TLS{ca: filepath.Join(t.TempDir(), "ca.pem")}
	install := func(content []byte) error {
		draft, built := s.ca+".new", time.Unix(1, 0)
		if err := errors.Join(os.WriteFile(draft, content, 0o600), os.Chtimes(draft, built, built), os.Rename(draft, s.ca)); err != nil {
			t.Fatal(err)
		}
		_, err := s.Client("db1")
		return err
	}
	if err := install(ca); err != nil {
		t.Fatal(err)
	}
	if install(bytes.Repeat([]byte("#"), len(ca))) == nil {
		t.Error("the old CA is still trusted")
	}
}
