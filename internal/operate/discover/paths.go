package discover

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// versioned finds a version or a commit in a path, which the next release will not share.
const versioned = `\d+(\.\d+)+|/(v?\d+|[0-9a-f]{7,})/|\b[0-9a-f]{7,}\.|/(releases?|versions)/[^/]`

func isVersioned(path string) bool { return regexp.MustCompile(versioned).MatchString(path + "/") }

// isShared is true of a folder that is no single application's.
func isShared(folder string) bool {
	const tops = `/|/(tmp|root|srv|opt|home(/[^/]+)?|run|mnt|data|etc|var(/(tmp|lib|opt|www))?)`
	const system = `/(s?bin|lib\w*|snap|nix)(/.*)?|/usr(/local)?(/(s?bin|share|src|libexec|lib\w*))?|/usr/lib/(systemd|jvm|\w+-linux-\w+)(/.*)?`
	const libraries = `.*/(\.?venv|\.local|site-packages|dist-packages|node_modules)(/bin)?`
	return !filepath.IsAbs(folder) || regexp.MustCompile(`^(`+tops+`|`+system+`|`+libraries+`)$`).MatchString(folder)
}

// lastingPath returns the name that a file will have in the next release too, or "" if it has none.
func lastingPath(path string) string {
	if !filepath.IsAbs(path) || strings.ContainsAny(path, "*$") { // which newer_than would not take for text
		return ""
	}
	link := linkOnTheWay(path)
	for folder := path; link == "" && !isShared(folder); folder = filepath.Dir(folder) {
		if link = linkTo(folder); link != "" {
			path = link + strings.TrimPrefix(path, folder)
		}
	}
	rest := path
	if link != "" {
		rest = strings.TrimPrefix(path, filepath.Dir(link))
	}
	if isVersioned(rest) {
		return ""
	}
	return path
}

// homeOf returns the top folder of the release that a folder is in.
func homeOf(folder string) string {
	return cmp.Or(linkOnTheWay(lastingPath(folder)), folder)
}

// linkOnTheWay returns the last link in a path that may be switched to a release, or "".
func linkOnTheWay(path string) string {
	for ; !isShared(path); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return path
		}
	}
	return ""
}

// linkTo returns the link beside a folder, or beside its parent, that marks it as the release in use.
func linkTo(folder string) (found string) {
	inUse := []string{"current", "live", "active"}
	outOfUse := regexp.MustCompile(`(?i)prev|old|last|back|next|new|stag|te?mp`)
	for _, dir := range []string{filepath.Dir(folder), filepath.Dir(filepath.Dir(folder))} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			link := filepath.Join(dir, entry.Name())
			if entry.Type()&fs.ModeSymlink == 0 {
				continue
			}
			switch target, _ := filepath.EvalSymlinks(link); {
			case target != folder:
			case slices.Contains(inUse, entry.Name()):
				return link
			case isVersioned(folder) && !isVersioned("/"+entry.Name()) && !outOfUse.MatchString(entry.Name()):
				found = cmp.Or(found, link)
			}
		}
	}
	return found
}

// holds reports whether a folder, or one just below it, has a file that matches the pattern.
func holds(folder, pattern string) bool {
	if pattern == "" {
		return false
	}
	here, _ := fs.Glob(os.DirFS(folder), pattern)
	if len(here) > 0 {
		return true
	}
	below, _ := fs.Glob(os.DirFS(folder), "[^.]*/"+pattern)
	return len(below) > 0
}

// under returns "" for no file.
func under(folder, file string) string {
	switch {
	case file == "":
		return ""
	case filepath.IsAbs(file):
		return filepath.Clean(file)
	}
	return filepath.Join(folder, file)
}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
