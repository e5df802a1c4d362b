package drain

import "github.com/readyd/readyd/config"

// Help describes a drain table.
func Help() config.Help {
	return config.Help{
		About: "When the cluster can spare this node. With this table, `deploy` drains the role before it changes it.",
		Example: `peers = ["db1", "db2", "db3"]
trust = "/etc/readyd/keys"
keep = 2`,
		Keys: map[string]string{
			"peers":       "The nodes that have this role and a vote, each `HOST[:PORT]`, a URL or `NAME=ADDRESS`; this one may be among them.",
			"peers_file":  "A file with one such node to a line, read when a drain starts, in place of `peers`.",
			"trust":       "Files or folders of the keys and CAs whose statements to believe.",
			"insecure":    "Believe any statement, in place of `trust`.",
			"match_names": "Count a peer only under its own name.",
			"tls":         "`true`, or a table that says whom to trust.",
			"token":       "The token that their listeners ask for.",
			"keep":        "How many other nodes must stay ready; set it if there is no `quorum` probe, or members have unequal weights.",
			"command":     "What moves work away once the role is held; it must be safe to repeat.",
			"undo":        "What reverses `command` after `release`; it must be safe to repeat.",
			"timeout":     "The default of `drain --timeout`, and the limit for one run of `undo`.",
		},
		Defaults: map[string]string{
			"keep": "`size`/2 + 1 of the role's `quorum` probe",
		},
	}
}
