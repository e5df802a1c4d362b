//go:build e2e

package compat

import (
	"bytes"
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/readyd/readyd/e2e/lab"
)

const module = "github.com/readyd/readyd/"

// publicPackages returns what another module can import, by folder.
func publicPackages(t *testing.T) map[string]*types.Package {
	c := &packages.Config{Dir: cmp.Or(*record, lab.Root(t)), Mode: packages.NeedName | packages.NeedFiles}
	all, err := packages.Load(c, "./...")
	must(t, err)
	var paths []string
	for _, p := range all {
		if p.Name != "main" && len(p.GoFiles) > 0 && !strings.Contains(p.PkgPath, "/internal/") {
			paths = append(paths, p.PkgPath)
		}
	}
	c.Mode = packages.NeedName | packages.NeedTypes
	all, err = packages.Load(c, paths...)
	must(t, err)
	if packages.PrintErrors(all) > 0 {
		t.FailNow()
	}
	public := map[string]*types.Package{}
	for _, p := range all {
		public[strings.TrimPrefix(p.PkgPath, module)] = p.Types
	}
	return public
}

func TestGoNames(t *testing.T) {
	t.Parallel()
	today := publicPackages(t)
	var tags []string
	for folder, p := range today {
		tags = append(tags, jsonTags(p)...)
		if *record != "" {
			var export bytes.Buffer
			must(t, gcexportdata.Write(&export, nil, p)) // with no file set, it holds no path
			lab.WriteFile(t, filepath.Join(recordedDir, "api", strings.ReplaceAll(folder, "/", ".")), export.String())
		}
	}
	expectFacts(t, "json-tags.txt", tags)

	exports, err := os.ReadDir(filepath.Join(recordedDir, "api"))
	must(t, err)
	for _, export := range exports {
		folder := strings.ReplaceAll(export.Name(), ".", "/")
		data := strings.NewReader(read(t, recordedDir, "api", export.Name()))
		released, err := gcexportdata.Read(data, token.NewFileSet(), map[string]*types.Package{}, module+folder)
		must(t, err)
		if today[folder] == nil {
			t.Errorf("the package %s is gone", folder)
			continue
		}
		for _, change := range apidiff.Changes(released, today[folder]).Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", folder, change.Message)
			}
		}
	}
}

// jsonTags lists the JSON names of exported fields, which apidiff does not compare.
func jsonTags(p *types.Package) (facts []string) {
	for _, name := range p.Scope().Names() {
		object, isType := p.Scope().Lookup(name).(*types.TypeName)
		if !isType || !object.Exported() {
			continue
		}
		if s, ok := object.Type().Underlying().(*types.Struct); ok {
			for i := range s.NumFields() {
				if tag := reflect.StructTag(s.Tag(i)).Get("json"); tag != "" {
					facts = append(facts, fmt.Sprintf("%s.%s.%s is %s", p.Name(), name, s.Field(i).Name(), tag))
				}
			}
		}
	}
	return facts
}
