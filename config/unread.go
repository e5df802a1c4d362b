package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
)

// refuseUnreadFiles refuses each file in a configuration's folder that declares
// something, and would be passed over. A role could be ready without its probes.
func refuseUnreadFiles(folder string, found *problems) {
	for _, name := range fileNames(folder) {
		if strings.EqualFold(filepath.Ext(name), ".toml") && name != "readyd.toml" {
			refuseIfItDeclares(filepath.Join(folder, name), "move it into conf.d/", found)
		}
	}
	dropIns := filepath.Join(folder, "conf.d")
	names := fileNames(dropIns)
	for _, name := range names {
		path, ending := filepath.Join(dropIns, name), strings.ToLower(filepath.Ext(name))
		switch isCopy := isCopyOfOne(name, names); {
		case slices.Contains([]string{".toml", ".disabled", ".off", ".dpkg-old", ".rpmsave"}, ending):
		case isCopy && slices.Contains([]string{".dpkg-new", ".dpkg-dist", ".rpmnew"}, ending):
			found.warn("%s is not read; merge it into the file that it is a new version of", path)
		case !isCopy:
			refuseIfItDeclares(path, "end its name in .toml, or in .disabled if that is meant", found)
		}
	}
}

// isCopyOfOne reports whether name is that of a backup of a drop-in, such as web.toml~ or web.bak.
func isCopyOfOne(name string, names []string) bool {
	name = strings.ToLower(strings.TrimPrefix(name, "#"))
	return slices.ContainsFunc(names, func(other string) bool {
		stem, isRead := strings.CutSuffix(strings.ToLower(other), ".toml")
		ending, isNamesake := strings.CutPrefix(name, stem+".")
		return isRead && isNamesake && (strings.HasPrefix(ending, "toml") || slices.Contains([]string{"bak", "old", "orig"}, ending))
	})
}

// refuseIfItDeclares spares scripts, keys and data, which have their reasons to be here.
func refuseIfItDeclares(path, cure string, found *problems) {
	data, _ := files.Read(path, maxFileSize) // what the agent may not read is somebody else's
	content := text.Decode(data)
	// A table of ours in TOML, or the same in YAML.
	declaration := regexp.MustCompile(`(?im)^([ \t]*\[+ *(role|report|agent) *[.\]]|role\.|roles?: *$)`)
	if at := declaration.FindStringIndex(content); at != nil && !strings.HasPrefix(content, "#!") {
		line := 1 + strings.Count(content[:at[0]], "\n")
		found.addLine(&file{path: path}, line, "the file is not read, so what it declares would be left out; %s", cure)
	}
}

// fileNames lists a folder's files that are not hidden, and nothing for any other path.
func fileNames(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			names = append(names, e.Name())
		}
	}
	return names
}
