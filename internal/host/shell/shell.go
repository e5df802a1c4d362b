// Package shell edits the text of a command for sh, at places that only a parser can find.
package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// stopIfFailed ends the shell if the last command failed, unless the script has said
// set +e. It leaves $? as it was.
const stopIfFailed = `case $?$- in 0*) ;; *e*) exit;; *) (exit $?);; esac; `

func parse(source string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(source), "")
}

// StopAtFailure returns the arguments with which sh runs the lines of source, and
// stops at the first that fails. The option -e alone would go on after a line
// such as "a && b" or "! a".
func StopAtFailure(source string) ([]string, error) {
	if !strings.Contains(strings.TrimSpace(source), "\n") {
		return []string{"-c", source}, nil
	}
	file, err := parse(source)
	if err != nil {
		return nil, err
	}
	for i := len(file.Stmts) - 1; i > 0; i-- {
		if start := file.Stmts[i].Pos(); start.Line() > file.Stmts[i-1].Pos().Line() {
			source = source[:start.Offset()] + stopIfFailed + source[start.Offset():]
		}
	}
	return []string{"-ec", source}, nil
}

// Rename changes ${from} to ${to} wherever the shell would expand it, and so not
// within single quotes. It leaves alone what it cannot parse.
func Rename(source, from, to string) string {
	file, err := parse(source)
	if err != nil {
		return source
	}
	written := "${" + from + "}"
	var offsets []uint
	for node := range syntax.Preorder(file) {
		if _, ok := node.(*syntax.ParamExp); ok && strings.HasPrefix(source[node.Pos().Offset():], written) {
			offsets = append(offsets, node.Pos().Offset())
		}
	}
	slices.Sort(offsets)
	for _, at := range slices.Backward(offsets) {
		source = source[:at] + "${" + to + "}" + source[int(at)+len(written):]
	}
	return source
}
