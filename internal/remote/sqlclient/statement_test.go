package sqlclient

import (
	"strings"
	"testing"
)

func TestCheckQuery(t *testing.T) {
	for query, problem := range map[string]string{
		"select 1":                              "",
		"  SELECT 1;\r\n":                       "",
		"(select 1) union (select 2)":           "",
		"-- why\n/* how */ show server_version": "",
		"with m as (select 1) table m":          "",
		`select ';', ";", $$;$$ -- a; b`:        "",
		"select 1; delete from t":               "one statement",
		"select ';'; commit":                    "one statement",
		"delete from t returning 1":             "only read",
		"selective()":                           "only read",
		"set global read_only = 0":              "only read",
		"/*! kill 1 -- */ select 1":             "only read",
		"/* /* */ select */ checkpoint":         "only read",
		"-- select 1":                           "only read",
		"select 1 into/**/outfile '/tmp/x'":     "OUTFILE",
		"select 1\x00":                          "NUL",
	} {
		if err := CheckQuery(query); (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v, want %q", query, err, problem)
		}
	}
}
