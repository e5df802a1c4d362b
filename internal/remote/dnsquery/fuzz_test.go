package dnsquery

import (
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// A packet that both unpack and the library accept has the same number of answers for both.
func FuzzAnswers(f *testing.F) {
	name := dnsmessage.MustNewName("example.com.")
	header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}
	seed, err := (&dnsmessage.Message{Answers: []dnsmessage.Resource{
		{Header: header, Body: &dnsmessage.SOAResource{NS: name, MBox: name, Serial: 7}},
		{Header: header, Body: &dnsmessage.PTRResource{PTR: name}},
		{Header: header, Body: &dnsmessage.CNAMEResource{CNAME: name}},
	}}).Pack()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, packet []byte) {
		var known dnsmessage.Message
		ours, err := unpack(packet)
		if err != nil {
			return
		}
		for _, record := range Records() {
			answersTo(dnsmessage.Question{Name: name, Type: typeOf(record)}, ours.Answers)
		}
		if known.Unpack(packet) == nil && !known.Truncated && len(known.Answers) != len(ours.Answers) {
			t.Errorf("got %d answers, and the library %d", len(ours.Answers), len(known.Answers))
		}
	})
}
