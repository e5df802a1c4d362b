// Package shell reads and edits the text of a command for sh, where that takes a parser.
package shell

import (
	"path"
	"regexp"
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
		return []string{"-c", stopAtSemicolons(source)}, nil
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

// stopAtSemicolons makes "a; b" end if the command a fails. It spares what one line
// is apt to do on purpose: "a && exit 1; b", "n=$(grep -c a); b" and "a; test $? = 3".
func stopAtSemicolons(line string) string {
	file, err := parse(line)
	if err != nil || len(file.Stmts) < 2 || strings.Contains(line, "set +e") {
		return line
	}
	for _, step := range slices.Backward(file.Stmts[:len(file.Stmts)-1]) {
		call, isCall := lastOfPipe(step).Cmd.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 || step.Background || !step.Semicolon.IsValid() {
			continue
		}
		if at := step.Semicolon.Offset(); !strings.Contains(line[at:], "$?") {
			line = line[:at] + " || exit" + line[at:]
		}
	}
	return line
}

// lastOfPipe returns the command whose status is that of step.
func lastOfPipe(step *syntax.Stmt) *syntax.Stmt {
	if pipe, ok := step.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
		return lastOfPipe(pipe.Y)
	}
	return step
}

// FinalFilter returns the program that ends the last pipe of source, if that
// succeeds whatever it is given. Then so does source, whatever came before the pipe.
func FinalFilter(source string) string {
	file, err := parse(source)
	if err != nil || len(file.Stmts) == 0 {
		return ""
	}
	step := file.Stmts[len(file.Stmts)-1]
	if both, ok := step.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		step = both.Y
	}
	last := lastOfPipe(step)
	call, isCall := last.Cmd.(*syntax.CallExpr)
	if last == step || !isCall || len(call.Args) == 0 {
		return ""
	}
	program := path.Base(call.Args[0].Lit())
	arguments := source[call.Args[0].End().Offset():call.End().Offset()]
	// Each filter, and what in its arguments makes it judge its input.
	judges, isFilter := map[string]string{
		"cat": "", "cut": "", "head": "", "tail": "", "tee": "", "tr": "", "uniq": "", "wc": "",
		"sort": `\s(-\w*[cC]|--check)`, "sed": `[qQ] *[1-9]`, "awk": `exit|\s-f`, "jq": `\s(-\w*e|--exit-status)|error`,
	}[program]
	if !isFilter || judges != "" && regexp.MustCompile(judges).MatchString(arguments) {
		return ""
	}
	return program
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
