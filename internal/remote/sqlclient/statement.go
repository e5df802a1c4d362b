package sqlclient

import (
	"errors"
	"regexp"
	"strings"
)

// CheckQuery refuses what is plainly not one query. The server has the last word,
// but its read-only mode lets some changes through, such as SET GLOBAL or a SELECT
// into a file.
func CheckQuery(query string) error {
	// MySQL runs what is in /*! and /*M! comments, and PostgreSQL's comments nest.
	const comment = `--[ \t][^\r\n]*[\r\n]|/\*\s[^*]*[^*/]\*/`
	switch {
	case !regexp.MustCompile(`(?i)^(\s|\(|` + comment + `)*(select|with|show|values|table)\b`).MatchString(query):
		return errors.New("query must only read; start it with SELECT, WITH, SHOW, VALUES or TABLE")
	case regexp.MustCompile(`(?i)(^|[^a-z_])(outfile|dumpfile)\b`).MatchString(query):
		return errors.New("query must only read, and so cannot have OUTFILE or DUMPFILE")
	case strings.ContainsRune(query, 0):
		return errors.New("query holds a NUL character; remove it")
	}
	bare := regexp.MustCompile(`(?s)'(\\.|[^'\\])*'|"[^"]*"|\$\w*\$.*\$\w*\$|--[^\n]*|/\*.*?\*/|`+"`[^`]*`").ReplaceAllString(query, " ")
	if strings.Contains(strings.TrimRight(bare, "; \t\r\n"), ";") {
		return errors.New("query must be one statement; give each its own probe")
	}
	return nil
}
