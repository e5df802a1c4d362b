package report_test

import (
	"strings"
	"testing"

	"github.com/readyd/readyd/internal/testkit/reporttest"
)

func TestMistakesSayWhatWouldBeRight(t *testing.T) {
	const secret = reporttest.Secret
	for keys, want := range map[string]string{
		"type = 'webhok'": `did you mean "webhook"`,
		"type = 'file'":   "dir is missing",
		"type = 'file'; dir = 'd'; mode = '0666'":                            "not world-writable",
		"type = 'facter'; mode = 'rw'":                                       `like "0644"`,
		"type = 'facter'; dir = ''":                                          "dir is empty",
		"type = 'exec'; command = []":                                        "command is empty",
		"type = 'exec'; command = 'x'; env = { 'A=B' = 'c' }":                "cannot be the name",
		"type = 'webhook'; url = ' '":                                        "url is blank",
		"type = 'webhook'; url = 'http://h'; tls = true":                     "write https",
		"type = 'webhook'; url = 'http://h'; secret = ''":                    "secret is empty",
		"type = 'webhook'; url = 'http://h'; secret = '" + secret + "!'":     "and then base64",
		"type = 'webhook'; url = 'http://h'; headers = { Webhook-ID = 'x' }": "sets the header Webhook-ID itself",
		"type = 'webhook'; url = 'http://h'; headers = { 'X Token' = 'x' }":  "cannot be the name of a header",
		"type = 'foreman'; url = 'https://h'":                                "user is missing",
		"type = 'foreman'; url = 'https://h'; user = 'u'":                    "password is missing",
		"type = 'foreman'; url = 'https://h'; via = 'facts'":                 "there is no login",
		"type = 'foreman'; url = 'https://h'; via = 'fact'":                  `did you mean "facts"`,
		"type = 'foreman'; url = 'https://h'; host = '10'":                   "the host's name in Foreman",
		"type = 'foreman'; url = 'https://h'; host = 'a/../b'":               "the host's name in Foreman",
		"type = 'etcd'": "endpoints is missing",
		"type = 'etcd'; endpoints = ['grpc://h']":                               "is not valid",
		"type = 'etcd'; endpoints = ['http://u:" + secret + "@h']":              "holds a login",
		"type = 'etcd'; endpoints = 'https://a:2379,http://b:2379'; tls = true": "b:2379 is http",
	} {
		_, err := reporttest.Load(t, "[report.r]\n"+strings.ReplaceAll(keys, "; ", "\n"))
		t.Run(want, func(t *testing.T) { wantError(t, err, want) })
	}
}
