package probe

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/host/packages"
	"github.com/readyd/readyd/readiness"
)

// packageProbe passes when dpkg or rpm has each package fully installed.
type packageProbe struct {
	names   []string
	version *Text
	// orLater means that the version was written after >=.
	orLater bool
	finder  *packages.Finder
	search  stall.Slot[packagesFound]
}

type packagesFound struct {
	byName [][]packages.Package
	err    error
}

func packageHelp() config.Help {
	return config.Help{
		About: "dpkg or rpm has each package fully installed, at the expected version.",
		Example: `name = ["shop", "shop-assets"]
version = "${deployment}"`,
		Keys: map[string]string{
			"name":    "Exact names; `libc6:i386` and `glibc.i686` name one architecture.",
			"version": "What each must be at, or a bound such as `\">= 1.4\"`; the epoch and the revision may be left out.",
		},
	}
}

func newPackage(k *Keys) Checker {
	k.Require("name")
	refuseEmpty(k, "version")
	k.Declare(Traits{Script: true})
	k.Expands("version")
	version, orLater := strings.CutPrefix(strings.TrimSpace(k.String("version", "")), ">=")
	version = strings.TrimSpace(version)
	p := &packageProbe{names: k.Strings("name"), version: k.template(version), orLater: orLater}
	for _, name := range p.names {
		if !regexp.MustCompile(`^\w[\w.+:~-]*$`).MatchString(name) {
			k.Errorf("name", `name has %.60q, which is no package's exact name; write several as a list, and a version in version`, name)
		}
	}
	if strings.ContainsAny(version, "<>=*, ") || orLater && version == "" {
		k.Errorf("version", `version must be one exact version, as in "1.4.2" or "2:1.4.2-1", or the least, as in ">= 1.4"`)
	}
	p.finder = packages.NewFinder(p.names)
	return p
}

func (p *packageProbe) Check(ctx context.Context, _ Input) Result {
	found, ok := p.search.Do(ctx, func() (f packagesFound) {
		f.byName, f.err = p.finder.Find(ctx)
		return f
	})
	if !ok {
		return Unknown("the package database did not answer in time")
	}
	if found.err != nil {
		r := Unknown("%v", found.err)
		if failed, ok := errors.AsType[*packages.QueryError](found.err); ok {
			r.Output = failed.Output
			if failed.Starved {
				r.Gap = CouldNotLook
			}
		}
		return r
	}
	var causes []string
	allNo := true
	for i, name := range p.names {
		r := p.judge(name, found.byName[i])
		allNo = allNo && r.clearNo
		if r.Outcome != readiness.Pass {
			causes = append(causes, r.Cause)
		}
	}
	r := Pass()
	if causes != nil {
		r = Fail("%s", strings.Join(causes, "; "))
		r.clearNo = allNo // under negate, none of them may be there
	}
	if entries := found.byName[0]; len(p.names) == 1 && entries != nil {
		r = withValue(r, "version", entries[0].Version)
	}
	return r
}

// judge looks at the entries of one name: one for each architecture, or for each kernel.
func (p *packageProbe) judge(name string, entries []packages.Package) Result {
	if entries == nil {
		return No("%s is not installed", name)
	}
	if i := slices.IndexFunc(entries, func(e packages.Package) bool { return e.Unfinished != "" }); i >= 0 {
		return Fail("%s is not fully installed: dpkg has it as %s", name, entries[i].Unfinished)
	}
	var others []packages.Package
	for _, entry := range entries {
		fits, err := p.fits(entry)
		if err != nil {
			return Fail("%s: %v", name, err)
		}
		if !fits {
			others = append(others, entry)
		}
	}
	want := p.version.Value()
	if p.orLater {
		want += " or later"
	}
	switch {
	case len(others) == len(entries):
		return No("%s is at version %s, not %s", name, others[0].Version, want)
	case len(others) > 0 && !others[0].SideBySide:
		return Fail("%s for %s is at version %s, not %s", name, others[0].Arch, others[0].Version, want)
	}
	return Pass()
}

func (p *packageProbe) fits(entry packages.Package) (bool, error) {
	want := p.version.Value()
	if p.orLater {
		return entry.IsAtLeast(want)
	}
	return want == "" || entry.HasVersion(want), nil
}
