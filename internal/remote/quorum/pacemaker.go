package quorum

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"

	"github.com/readyd/readyd/config"
)

const (
	pacemakerStatus = "crm_mon --output-as=xml"
	// The controller answers this one, so a hung controller is noticed although
	// crm_mon goes on reading the last status that it wrote.
	pacemakerSelf = "crm_node --name"
	pacemakerName = "crm_attribute --query --quiet --type crm_config --name cluster-name"

	pacemakerDenied       = 4
	pacemakerDisconnected = 102
)

type pacemaker struct{ allowStandby bool }

// pacemakerElement holds an XML element's attributes.
type pacemakerElement map[string]string

func (e *pacemakerElement) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	*e = pacemakerElement{}
	for _, attribute := range start.Attr {
		(*e)[attribute.Name.Local] = attribute.Value
	}
	return d.Skip()
}

func (e pacemakerElement) live() bool {
	return e["online"] == "true" && e["pending"] == "false" && e["unclean"] == "false" && e["shutdown"] == "false"
}

func newPacemaker(t *config.Table) system {
	p := pacemaker{allowStandby: t.Bool("allow_standby", false)}
	return system{open: readCommandSession(t).open, look: p.look}
}

func (p pacemaker) look(ask asker) (view, error) {
	report, err := askPacemaker(ask, pacemakerStatus)
	if err != nil {
		return view{}, err
	}
	var status struct {
		DC    pacemakerElement   `xml:"summary>current_dc"`
		Nodes []pacemakerElement `xml:"nodes>node"`
	}
	if xml.Unmarshal([]byte(report), &status) != nil || status.DC["present"] == "" {
		return view{}, unreadableAnswer("crm_mon")
	}
	if status.DC["present"] != "true" {
		return view{trouble: "no designated controller has been elected"}, nil
	}
	name, err := askPacemaker(ask, pacemakerSelf)
	if err == nil && name == "" {
		err = unreadableAnswer("crm_node")
	}
	if err := cmp.Or(err, require("crm_mon", status.DC, "with_quorum")); err != nil {
		return view{}, err
	}
	v := view{extra: map[string]string{"leader": status.DC["name"]}}
	var self pacemakerElement
	for _, n := range status.Nodes {
		// Remote and guest nodes run resources, but have no vote.
		if n["type"] != "member" && n["type"] != "" {
			continue
		}
		if err := require("crm_mon", n, "name", "type", "online", "standby", "pending", "unclean", "shutdown"); err != nil {
			return view{}, err
		}
		if n.live() {
			v.live, v.names = v.live+1, append(v.names, n["name"])
			if n["name"] == name {
				self = n
			}
		}
	}
	switch {
	case status.DC["with_quorum"] != "true":
		v.trouble = "in a partition without quorum"
	case !self.live():
		v.trouble = "this node is not online"
	case self["standby"] != "false" && !p.allowStandby:
		v.trouble = "on standby (allow_standby accepts that)"
	}
	// A cluster need not have a name, and then the command fails.
	r, err := ask(pacemakerName)
	if r.status == 0 {
		v.clusterID = strings.TrimSpace(r.body)
	}
	return v, err
}

func askPacemaker(ask asker, command string) (string, error) {
	r, err := ask(command)
	tool, _, _ := strings.Cut(command, " ")
	switch {
	case err != nil || r.status == 0:
		return strings.TrimSpace(r.body), err
	case r.status == pacemakerDenied || strings.Contains(r.body, "Permission denied"):
		return "", errors.New(tool + ": this user may not ask pacemaker; it must be root or in the group haclient")
	case r.status == pacemakerDisconnected:
		return "", errors.New(tool + ": pacemaker is not running, or this user may not ask it")
	}
	return "", fmt.Errorf("%s exited %d", tool, r.status)
}
