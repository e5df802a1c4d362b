package dnsquery

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// readAnswers is [dnsmessage.Parser.AllAnswers], except that it accepts a dot within
// a label, where that is usual: in an SOA's mailbox, and the service that a PTR names.
func readAnswers(p *dnsmessage.Parser, packet []byte) (answers []dnsmessage.Resource, err error) {
	for {
		header, err := p.AnswerHeader()
		if errors.Is(err, dnsmessage.ErrSectionDone) {
			return answers, nil
		}
		answer := dnsmessage.Resource{Header: header}
		switch {
		case err != nil:
		case header.Type == dnsmessage.TypeSOA || header.Type == dnsmessage.TypePTR:
			answer.Body, err = readWithDots(p, packet)
		default:
			answer, err = p.Answer()
		}
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
}

func readWithDots(p *dnsmessage.Parser, packet []byte) (dnsmessage.ResourceBody, error) {
	raw, err := p.UnknownResource()
	if err != nil {
		return nil, err
	}
	first, rest, err := readName(raw.Data, packet)
	if err != nil || raw.Type == dnsmessage.TypePTR {
		return &dnsmessage.PTRResource{PTR: first}, err
	}
	mailbox, rest, err := readName(rest, packet)
	if err != nil {
		return nil, err
	}
	var n [5]uint32
	_, err = binary.Decode(rest, binary.BigEndian, &n)
	return &dnsmessage.SOAResource{NS: first, MBox: mailbox, Serial: n[0], Refresh: n[1], Retry: n[2], Expire: n[3], MinTTL: n[4]}, err
}

// readName reads the name that data starts with, and which may go on elsewhere in the packet.
func readName(data, packet []byte) (name dnsmessage.Name, rest []byte, err error) {
	const maxSteps, pointer = 256, 0xc0
	written, jumped := "", false
	for step := 0; step < maxSteps && len(data) > 0; step++ {
		switch length := int(data[0]); {
		case length == 0:
			if !jumped {
				rest = data[1:]
			}
			name, err = dnsmessage.NewName(strings.TrimSuffix(written, ".") + ".")
			return name, rest, err
		case length >= pointer && len(data) >= 2:
			if !jumped {
				rest, jumped = data[2:], true
			}
			data = packet[min((length-pointer)<<8|int(data[1]), len(packet)):]
		case length < 64 && length < len(data):
			written += strings.ReplaceAll(string(data[1:1+length]), ".", `\.`) + "."
			data = data[1+length:]
		default:
			return name, nil, errGarbled
		}
	}
	return name, nil, errGarbled
}
