package quorum

import (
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

type pacemakerNode struct {
	Name     string `xml:"name,attr"`
	Type     string `xml:"type,attr"`
	Online   bool   `xml:"online,attr"`
	Standby  bool   `xml:"standby,attr"`
	Pending  bool   `xml:"pending,attr"`
	Unclean  bool   `xml:"unclean,attr"`
	Shutdown bool   `xml:"shutdown,attr"`
}

func (n pacemakerNode) live() bool { return n.Online && !n.Pending && !n.Unclean && !n.Shutdown }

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
		DC *struct {
			Present bool   `xml:"present,attr"`
			Name    string `xml:"name,attr"`
			Quorate bool   `xml:"with_quorum,attr"`
		} `xml:"summary>current_dc"`
		Nodes []pacemakerNode `xml:"nodes>node"`
	}
	if xml.Unmarshal([]byte(report), &status) != nil || status.DC == nil {
		return view{}, unreadableAnswer("crm_mon")
	}
	if !status.DC.Present {
		return view{trouble: "no designated controller has been elected"}, nil
	}
	name, err := askPacemaker(ask, pacemakerSelf)
	if err != nil {
		return view{}, err
	}
	v := view{extra: map[string]string{"leader": status.DC.Name}}
	var self pacemakerNode
	for _, n := range status.Nodes {
		// Remote and guest nodes run resources, but have no vote.
		if n.Type == "member" && n.live() {
			v.live, v.names = v.live+1, append(v.names, n.Name)
			if n.Name == name {
				self = n
			}
		}
	}
	switch {
	case !status.DC.Quorate:
		v.trouble = "in a partition without quorum"
	case !self.live():
		v.trouble = "this node is not online"
	case self.Standby && !p.allowStandby:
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
