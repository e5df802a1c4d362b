package readiness_test

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestParseNode(t *testing.T) {
	for address, want := range map[string]string{
		"db1":                     "//db1:7323",
		"DB1.example.com:80":      "//db1.example.com:80",
		"10.0.0.1":                "//10.0.0.1:7323",
		"::1":                     "//[::1]:7323",
		"[2001:DB8:0::1]":         "//[2001:db8::1]:7323",
		"[fe80::1%eth0]:99":       "//[fe80::1%25eth0]:99",
		"HTTPS://db1/":            "https://db1:443",
		"http://[::1]:7323/a/db/": "http://[::1]:7323/a/db",
	} {
		if u, err := readiness.ParseNode(address); err != nil || u.String() != want {
			t.Errorf("%s: got %v, %v; want %s", address, u, err, want)
		}
	}
	for _, address := range []string{
		"", "db1:", ":7323", "db1:0", "db1:65536", "db1:http", "db1,db2", "db1 db2", "10.0.0", "10.0.0.256", "010.0.0.1", "7323", "-", "--trust",
		"[web]", "web[1:3]", "10.0.0.0/24", "a..b", "unix:/run/x", "ftp://db1", "http://", "http://db1/v1/roles/web", "http://db1?x", "http://me:hunter2@db1",
	} {
		if u, err := readiness.ParseNode(address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, %v", address, u, err)
		}
	}
}
