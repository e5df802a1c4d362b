package dnsquery

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

func record(name string, body dnsmessage.ResourceBody) dnsmessage.Resource {
	return dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName(name), Class: dnsmessage.ClassINET}, Body: body}
}

func address(name string) dnsmessage.Resource {
	return record(name, &dnsmessage.AResource{A: [4]byte{10, 0, 0, 1}})
}

func alias(name, of string) dnsmessage.Resource {
	return record(name, &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName(of)})
}

// standIn sends the nth query back as a sound answer, after edit.
func standIn(edit func(n int, m *dnsmessage.Message)) Dial {
	return func(context.Context, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			packet := make([]byte, 512)
			for n := 0; ; n++ {
				var m dnsmessage.Message
				if size, err := server.Read(packet); err != nil || m.Unpack(packet[:size]) != nil {
					return
				}
				m.Response, m.RecursionAvailable, m.Answers = true, true, []dnsmessage.Resource{address("DB.test.")}
				edit(n, &m)
				reply, _ := m.Pack()
				_, _ = server.Write(reply)
			}
		}()
		return client, nil
	}
}

func TestOnlyAnAnswerToTheQuestionCounts(t *testing.T) {
	type message = dnsmessage.Message
	answering := func(records ...dnsmessage.Resource) func(int, *message) {
		return func(_ int, m *message) { m.Answers = records }
	}
	for name, c := range map[string]struct {
		edit func(int, *message)
		want string
	}{
		"a lost packet":    {func(n int, m *message) { m.Response = n > 0 }, "[10.0.0.1]"},
		"another id":       {func(_ int, m *message) { m.ID++ }, "[] "},
		"another question": {func(_ int, m *message) { m.Questions[0].Type = dnsmessage.TypeMX }, "[] "},
		"another name":     {answering(address("web.test.")), "no such record"},
		"aliases":          {answering(address("c.test."), alias("b.test.", "c.test."), alias("db.test.", "b.test.")), "[10.0.0.1]"},
		"a loop":           {answering(alias("db.test.", "b.test."), alias("b.test.", "db.test.")), "no such record"},
		"a referral":       {func(_ int, m *message) { m.RecursionAvailable, m.Answers = false, nil }, "does not hold the answer"},
		"a failure":        {func(_ int, m *message) { m.RCode = dnsmessage.RCodeServerFailure }, "SERVFAIL"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			answers, err := Ask(ctx, standIn(c.edit), "db.test", "a")
			if got := fmt.Sprint(answers, err); !strings.Contains(got, c.want) || (err == nil) != (answers != nil) {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestADotInALabelIsRead(t *testing.T) {
	soa := &dnsmessage.SOAResource{NS: dnsmessage.MustNewName("ns.db.test."), MBox: dnsmessage.MustNewName("first-last.db.test."), Serial: 7, MinTTL: 60}
	message := dnsmessage.Message{Answers: []dnsmessage.Resource{record("db.test.", soa), address("db.test.")}}
	packet, err := message.Pack()
	if err != nil {
		t.Fatal(err)
	}
	packet = []byte(strings.Replace(string(packet), "first-last", "first.last", 1))
	reply, err := unpack(packet)
	if err != nil || len(reply.Answers) != 2 || format(reply.Answers[0].Body) != `ns.db.test. first\.last.db.test. 7 0 0 0 60` {
		t.Fatalf("got %+v, %v", reply, err)
	}
	for _, garbled := range []string{"\xc0\x00", "\xc0\xff", "\x05ab", "\xc0", ""} {
		if name, _, err := readName([]byte(garbled), []byte(garbled)); err == nil {
			t.Errorf("%q reads as %s", garbled, name)
		}
	}
}
