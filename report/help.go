package report

import "github.com/readyd/readyd/config"

// CommonHelp describes the keys of every report.
func CommonHelp() config.Help {
	return config.Help{
		About: "A report pushes each role's signed statement to a place. Every type takes these keys.",
		Keys: map[string]string{
			"type":    "What kind of report this is.",
			"roles":   "The roles to report; one that does not exist yet is reported once it does.",
			"refresh": "An unchanged statement is signed and sent again at least this often, and expires after three periods.",
			"timeout": "The limit for one delivery.",
		},
		Defaults: map[string]string{
			"roles":   "all",
			"refresh": "by type",
			"timeout": "by type",
		},
	}
}
