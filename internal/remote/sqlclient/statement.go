package sqlclient

import (
	"errors"
	"regexp"
	"strings"
)

// comment matches only harmless ones. MySQL runs what is in /*! and /*M!, and PostgreSQL's comments nest.
const comment = `--[ \t][^\r\n]*[\r\n]|/\*\s[^*]*[^*/]\*/`

func isShow(query string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(query)), "show")
}

func hasInnerSemicolon(query string) bool {
	return strings.Contains(strings.TrimRight(query, "; \t\r\n"), ";")
}

// OwnSetting returns a setting that the query names, and that readyd itself changes
// for it. The answer would say nothing of the server.
func OwnSetting(query string, mysql bool) string {
	settings := `transaction_read_only|statement_timeout`
	switch {
	case mysql && strings.Contains(strings.ToLower(query), "global"), !mysql && isShow(query) && !hasInnerSemicolon(query):
		return ""
	case mysql:
		settings = `sql_select_limit|max_statement_time|max_execution_time`
	}
	return regexp.MustCompile(`(?i)\b(` + settings + `)\b`).FindString(query)
}

// CheckQuery refuses what is plainly not one query. The server has the last word,
// but its read-only mode lets some changes through, such as SET GLOBAL or a SELECT
// into a file.
func CheckQuery(query string) error {
	switch {
	case !regexp.MustCompile(`(?i)^(\s|\(|` + comment + `)*(select|with|show|values|table)\b`).MatchString(query):
		return errors.New("query must only read; start it with SELECT, WITH, SHOW, VALUES or TABLE")
	case regexp.MustCompile(`(?i)(^|[^a-z_])(outfile|dumpfile)\b`).MatchString(query):
		return errors.New("query must only read, and so cannot have OUTFILE or DUMPFILE")
	case strings.ContainsRune(query, 0):
		return errors.New("query holds a NUL character; remove it")
	}
	bare := regexp.MustCompile(`(?s)'(\\.|[^'\\])*'|"[^"]*"|\$\w*\$.*\$\w*\$|--[^\n]*|/\*.*?\*/|`+"`[^`]*`").ReplaceAllString(query, " ")
	if hasInnerSemicolon(bare) {
		return errors.New("query must be one statement; give each its own probe")
	}
	return nil
}
