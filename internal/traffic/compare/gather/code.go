package gather

import (
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/traffic/compare"
)

const (
	// maxEntries is how much of a folder is looked through for scripts or links.
	maxEntries = 5000
	// linkDepth is how far above a release's folder its link may be.
	linkDepth = 4
)

// codeOf returns a word that changes when the files do from which a process would be started again.
func codeOf(pid int) string {
	exe, _, err := procfs.ReadExe(pid)
	if err != nil {
		return ""
	}
	cwd, _ := procfs.Cwd(pid)
	args, sum := procfs.Args(pid), fnv.New64a()
	ext := scriptExtension(filepath.Base(exe))
	if ext == "" {
		// The first argument keeps the links that the program was started through.
		if len(args) > 0 && filepath.IsAbs(args[0]) && addFile(sum, args[0]) {
			return strconv.FormatUint(sum.Sum64(), 36)
		}
		addFile(sum, exe)
	}
	folder := cwd
	for _, arg := range args[min(1, len(args)):] {
		if ext == "" || filepath.Ext(arg) != ext {
			continue
		}
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(cwd, arg)
		}
		if addFile(sum, arg) {
			folder = filepath.Dir(arg)
			break
		}
	}
	// Folders such as /opt and /usr/local/bin hold other programs' scripts too.
	if ext != "" && strings.Count(folder, "/") > 1 && filepath.Base(folder) != "bin" {
		addScripts(sum, folder, ext)
	}
	return strconv.FormatUint(sum.Sum64(), 36)
}

// scriptExtension returns that of the files which an interpreter runs, or "".
func scriptExtension(program string) string {
	return map[string]string{
		"python": ".py", "pypy": ".py", "ruby": ".rb", "node": ".js", "nodejs": ".js", "perl": ".pl", "php": ".php", "java": ".jar", "dotnet": ".dll",
	}[strings.TrimRight(program, "0123456789.")]
}

func addFile(sum io.Writer, path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	info, err := os.Stat(target)
	if err == nil {
		fmt.Fprintln(sum, target, info.Size(), info.ModTime().UnixNano())
	}
	return err == nil
}

func addScripts(sum io.Writer, folder, ext string) {
	folder, _ = filepath.EvalSymlinks(folder)
	left := maxEntries
	var names strings.Builder
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		left--
		switch {
		case left < 0:
			return filepath.SkipAll
		case err != nil:
		case entry.IsDir() && path != folder && holdsNoOwnCode(entry.Name()):
			return filepath.SkipDir
		case filepath.Ext(path) == ext:
			addFile(&names, path)
		}
		return nil
	})
	if left >= 0 { // or else any new file would change which ones were reached
		fmt.Fprint(sum, names.String())
	}
}

func holdsNoOwnCode(folder string) bool {
	return strings.HasPrefix(folder, ".") || slices.Contains([]string{
		"node_modules", "site-packages", "venv", "vendor", "__pycache__", "tmp", "cache", "var", "storage", "log", "logs",
		"public", "static", "assets", "uploads", "media", "test", "tests", "releases",
	}, folder)
}

// linksTo finds the links, such as "current", that lead to where the trees have their code.
func linksTo(trees []compare.Tree) map[string]string {
	links, searched := map[string]string{}, map[string]bool{}
	for _, tree := range trees {
		for _, folder := range tree.Folders {
			above := filepath.Dir(folder)
			for depth := 0; depth < linkDepth && above != "/"; depth, above = depth+1, filepath.Dir(above) {
				if !searched[folder+"\x00"+above] && !strings.HasPrefix(folder, "/usr/bin") && !strings.HasPrefix(folder, "/usr/sbin") {
					addLinks(links, above, folder)
				}
				searched[folder+"\x00"+above] = true
			}
		}
	}
	return links
}

func addLinks(links map[string]string, dir, folder string) {
	open, err := os.Open(dir)
	if err != nil {
		return
	}
	defer open.Close()
	entries, _ := open.ReadDir(maxEntries)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(dir, entry.Name())
		if target, err := filepath.EvalSymlinks(link); err == nil && strings.HasPrefix(folder+"/", target+"/") {
			links[link] = target
		}
	}
}

// switched returns the links that now lead elsewhere than they did in one of the earlier looks.
func switched(earlier ...map[string]string) map[string]string {
	links := map[string]string{}
	for _, was := range earlier {
		for link, old := range was {
			if target, err := filepath.EvalSymlinks(link); err == nil && target != old {
				links[link] = target
			}
		}
	}
	return links
}
