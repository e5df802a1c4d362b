package packages

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	debversion "github.com/knqyf263/go-deb-version"
	rpmversion "github.com/knqyf263/go-rpm-version"
)

// preRelease finds the word that marks a version which comes before its release, as in 1.4-rc1 or 1.4beta.
var preRelease = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:[-._~+]|(\d))(alpha|beta|rc|pre|preview|dev|snapshot|nightly)(\d|\b)`)
})

// split returns the parts of [EPOCH:]UPSTREAM[-REVISION].
func split(version string) (epoch, upstream, revision string) {
	upstream = version
	if before, after, found := strings.Cut(version, ":"); found {
		epoch, upstream = before, after
	}
	if dash := strings.LastIndexByte(upstream, '-'); dash > 0 {
		upstream, revision = upstream[:dash], upstream[dash+1:]
	}
	return epoch, upstream, revision
}

// onlyRepackages reports whether a revision merely counts the builds of a release. To
// dpkg, the rc1 of 1.4-rc1 is a revision too, and Fedora calls that version 1.4-0.1.rc1.
func onlyRepackages(revision string) bool {
	return revision == "" || '0' <= revision[0] && revision[0] <= '9' && !preRelease().MatchString(revision)
}

// HasVersion reports whether the package has exactly this version, which may leave
// out the epoch and the revision.
func (p Package) HasVersion(want string) bool {
	epoch, upstream, revision := split(p.Version)
	want = strings.TrimPrefix(want, cmp.Or(epoch, "0")+":")
	return want == upstream+"-"+revision || want == upstream && onlyRepackages(revision)
}

// IsAtLeast reports whether the package has this version or a later one. An epoch
// counts only if least has one, and a pre-release comes before its release.
func (p Package) IsAtLeast(least string) (bool, error) {
	epoch, upstream, revision := split(p.Version)
	have := upstream
	switch {
	case !onlyRepackages(revision) && !strings.Contains(least, "-"):
		have += "~" + revision
	case revision != "":
		have += "-" + revision
	}
	if strings.Contains(least, ":") {
		have = cmp.Or(epoch, "0") + ":" + have
	}
	have, want := preRelease().ReplaceAllString(have, "$1~$2$3"), preRelease().ReplaceAllString(least, "$1~$2$3")
	if p.fromRPM {
		return !rpmversion.NewVersion(have).LessThan(rpmversion.NewVersion(want)), nil
	}
	a, errHave := debversion.NewVersion(have)
	b, errWant := debversion.NewVersion(want)
	if errHave != nil || errWant != nil {
		return false, fmt.Errorf("the versions %s and %s cannot be put in order", p.Version, least)
	}
	return !a.LessThan(b), nil
}
