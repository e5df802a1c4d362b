package main

import (
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/readyd/readyd/internal/ui/reference"
)

var writeReference = flag.Bool("write-reference", false, "write docs/reference instead of checking it")

func TestTheReferenceIsCurrent(t *testing.T) {
	pages := map[string]string{
		"commands.md":  commandsPage(),
		"roles.md":     keysPage("Keys of a role", "role"),
		"probes.md":    keysPage("Keys of probes", "probe"),
		"reports.md":   keysPage("Keys of reports", "report"),
		"settings.md":  keysPage("Keys of the agent, and of TLS", "agent", "tls"),
		"statement.md": statementPage(t),
		"metrics.md":   metricsPage(t),
	}
	for name, want := range pages {
		want = "<!-- `make reference` writes this page from the code. -->\n" + want
		path := filepath.Join("../../docs/reference", name)
		if *writeReference {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("docs/reference/%s is stale; run make reference", name)
		}
	}
}

func keysPage(title string, families ...string) string {
	page := fmt.Sprintf("# %s\n\n`readyd help %s` prints the same. [Configuration](../configuration.md) says how to write each kind of value.\n", title, families[0])
	for _, topic := range reference.Topics() {
		if slices.Contains(families, strings.Fields(topic.Name)[0]) {
			page += "\n" + topic.Markdown()
		}
	}
	return page
}

func commandsPage() string {
	var page strings.Builder
	page.WriteString("# Commands and flags\n\n`readyd help COMMAND` prints the same.\n")
	var add func(*cobra.Command)
	add = func(cmd *cobra.Command) {
		fmt.Fprintf(&page, "\n## %s\n\n`%s`\n\n%s\n", strings.TrimPrefix(cmd.CommandPath(), "readyd "), cmd.UseLine(), asMarkdown(cmp.Or(cmd.Long, cmd.Short+".")))
		fmt.Fprintf(&page, "\n```sh\n%s\n```\n", regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))
		if cmd.HasAvailableLocalFlags() {
			page.WriteString("\n" + reference.Row("flag", "default", "meaning") + "|---|---|---|\n")
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				page.WriteString(flagRow(f))
			}
		})
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				add(sub)
			}
		}
	}
	root := newRoot()
	root.InitDefaultHelpCmd()
	add(root)
	return page.String()
}

// asMarkdown keeps the layout of a help's indented paragraphs.
func asMarkdown(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n ") {
			paragraphs[i] = "```text\n" + paragraph + "\n```"
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func flagRow(f *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(f)
	term := strings.TrimSpace("--" + f.Name + " " + argument)
	if f.Shorthand != "" {
		term = "-" + f.Shorthand + ", " + term
	}
	// The page gives root's defaults, whoever runs the test.
	fallback := strings.NewReplacer(defaultConfig(), systemConfig, defaultStateDir(), systemState).Replace(f.DefValue)
	if slices.Contains([]string{"", "false", "0", "0s", "[]"}, fallback) {
		return reference.Row("`"+term+"`", "", usage)
	}
	return reference.Row("`"+term+"`", "`"+fallback+"`", usage)
}

// metricsPage lists what a running agent says of its own metrics.
func metricsPage(t *testing.T) string {
	request, err := http.NewRequest(http.MethodGet, "http://"+startDescribedAgent(t)+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer sesame")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	page := "# Metrics\n\n`GET /metrics` serves these.\n\n" + reference.Row("metric", "type", "labels", "meaning") + "|---|---|---|---|\n"
	for _, family := range regexp.MustCompile(`# HELP (\S+) (.*)\n# TYPE \S+ (.*)\n(\w.*)?`).FindAllStringSubmatch(string(body), -1) {
		name, meaning, kind, firstSample := family[1], family[2], family[3], family[4]
		if firstSample == "" {
			t.Errorf("the agent has no sample of %s, which would show its labels", name)
		}
		var labels []string
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(firstSample, -1) {
			labels = append(labels, "`"+label[1]+"`")
		}
		page += reference.Row("`"+name+"`", kind, strings.Join(labels, ", "), meaning)
	}
	return page
}

// statementPage lists the fields of readiness.Statement and of the structs within it, by their comments.
func statementPage(t *testing.T) string {
	structs := map[string]*ast.StructType{}
	for _, name := range []string{"statement.go", "finding.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), "../../readiness/"+name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, isType := node.(*ast.TypeSpec); isType {
				structs[spec.Name.Name], _ = spec.Type.(*ast.StructType)
			}
		}
	}
	page := "# Fields of a statement\n\n[The statement](../statement.md) says how it is signed and served. An optional field is left out when it is empty.\n"
	for _, name := range []string{"Statement", "Node", "Hold", "Probe", "Finding"} {
		page += "\n## " + strings.ToLower(name) + "\n\n" + reference.Row("field", "type", "meaning") + "|---|---|---|\n"
		page += fieldRows(t, structs[name])
	}
	return page
}

func fieldRows(t *testing.T, fields *ast.StructType) (rows string) {
	tagOf := func(f *ast.Field) (name, options string) {
		name, options, _ = strings.Cut(reflect.StructTag(strings.Trim(f.Tag.Value, "`")).Get("json"), ",")
		return name, options
	}
	tagged := slices.DeleteFunc(slices.Clone(fields.Fields.List), func(f *ast.Field) bool { return f.Tag == nil })
	for _, f := range tagged {
		meaning := strings.Join(strings.Fields(f.Doc.Text()), " ")
		if meaning == "" {
			t.Errorf("the field %s has no comment", f.Names[0])
		}
		for _, other := range tagged {
			name, _ := tagOf(other)
			// A name that follows an article is a word, as in "a compact JWS".
			meaning = regexp.MustCompile(`(^|[,.] |\b(?:of|or|and|by|in|with|when) )`+other.Names[0].Name+`\b`).ReplaceAllString(meaning, "$1`"+name+"`")
		}
		name, options := tagOf(f)
		kind := jsonType(types.ExprString(f.Type))
		if options != "" {
			kind += ", optional"
		}
		rows += reference.Row("`"+name+"`", kind, strings.ReplaceAll(meaning, " nil ", " null "))
	}
	return rows
}

func jsonType(goType string) string {
	if item, isList := strings.CutPrefix(goType, "[]"); isList {
		return "list of " + jsonType(item)
	}
	switch goType = strings.TrimPrefix(goType, "*"); goType {
	case "int", "uint64", "float64":
		return "number"
	case "bool":
		return "boolean"
	case "time.Time":
		return "time"
	case "map[string]string":
		return "object of text"
	case "Node", "Hold", "Probe", "Finding":
		return fmt.Sprintf("[%s](#%[1]s)", strings.ToLower(goType))
	}
	return "text"
}
