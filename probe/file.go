package probe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/stall"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/host/files"
	"github.com/readyd/readyd/internal/remote/netclient"
	"github.com/readyd/readyd/readiness"
)

// fileProbe passes when a file exists, and matches.
type fileProbe struct {
	path, target *Text
	attributes   fileAttributes
	sha256       string
	content      expectation

	call    stall.Slot[fileSeen]
	digest  files.Digest
	hashing atomic.Bool
}

// fileSeen is the result of all but the patterns, which belong to the run and not to the call.
type fileSeen struct {
	Result
	content []byte
}

func fileHelp() config.Help {
	return config.Help{
		About: "A file, folder or link exists, with the expected attributes and content.",
		Example: `path = "/opt/shop/current"
target = "releases/${deployment}"`,
		Keys: map[string]string{
			"path":    "One exact name.",
			"kind":    "What `path` must be; only `symlink` looks at a link itself.",
			"target":  "`path` must be a symlink that leads here; a relative target starts from the link's folder.",
			"mode":    "Exactly these permissions, as octal digits in quotes.",
			"owner":   "The owner, by name or number.",
			"group":   "The group, by name or number.",
			"max_age": "It must have been modified within this time, and not over a minute in the future.",
			"sha256":  "The content's digest, as `sha256sum` prints it.",
			"expect":  "Regexps that must each be found in the file, where `^` and `$` mean any line.",
			"forbid":  "Regexps that must be found nowhere in the file.",
		},
	}
}

func newFile(k *Keys) Checker {
	k.Require("path")
	refuseEmpty(k, "target", "sha256")
	k.Expands("path")
	refuseNegatedGlob(k, "path")
	p := &fileProbe{path: k.PathText("path"), target: k.Text("target"), attributes: readFileAttributes(k), content: readExpectation(k)}
	k.confineID(k.String("target", ""))
	p.sha256 = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(k.String("sha256", ""))), "sha256:")
	if k.String("sha256", "") != "" && !regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(p.sha256) {
		k.Errorf("sha256", "sha256 must be the 64 hex digits that sha256sum prints")
	}
	if kind := p.attributes.kind; (p.sha256 != "" || p.content.isSet()) && kind != "" && kind != "file" && kind != "symlink" {
		k.Errorf("kind", "a %s has no content to check; remove kind, or the keys for content", kind)
	}
	for _, pattern := range slices.Concat(p.content.expect, p.content.forbid) {
		// As in grep. Otherwise forbid = '^debug' would pass a file that has it on line 2.
		if strings.ContainsAny(strings.ReplaceAll(pattern.source, deploymentVariable, ""), "^$") {
			pattern.source = "(?m)" + strings.TrimPrefix(pattern.source, "(?m)")
			_ = pattern.compile(pattern.deployment) // a mistake has been reported
		}
	}
	return p
}

func (p *fileProbe) Check(ctx context.Context, _ Input) Result {
	path, target := p.path.Value(), p.target.Value()
	seen, ok := p.call.Do(ctx, func() fileSeen { return p.look(ctx, path, target) })
	switch {
	case !ok && p.hashing.Load():
		return Unknown("%s is still being read for its sha256", path)
	case !ok:
		return noAnswerFrom(path)
	case seen.Outcome != readiness.Pass || !p.content.isSet():
		return seen.Result
	}
	return p.content.judge(path, []byte(text.Decode(seen.content)))
}

func (p *fileProbe) look(ctx context.Context, path, target string) fileSeen {
	info, r := p.find(path, target)
	if r.Outcome == readiness.Pass {
		r = p.attributes.judge(ctx, path, info)
	}
	if r.Outcome != readiness.Pass || p.sha256 == "" && !p.content.isSet() {
		return fileSeen{Result: r}
	}
	f, err := files.Open(path)
	if err != nil {
		return fileSeen{Result: pathFailure(path, err)}
	}
	defer f.Close()
	r = p.judgeDigest(path, f)
	if r.Outcome != readiness.Pass || !p.content.isSet() {
		return fileSeen{Result: r}
	}
	content, err := files.ReadWhole(f, maxReply)
	switch {
	case err != nil:
		r = pathFailure(path, err)
	case len(content) > maxReply:
		r = Fail("%s is over the limit of 1 MiB for expect, forbid and json", path)
	}
	return fileSeen{r, content}
}

// find judges the link, if the keys ask for one, and returns what it leads to.
func (p *fileProbe) find(path, target string) (fs.FileInfo, Result) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, pathFailure(path, err)
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		if target != "" || p.attributes.kind == "symlink" {
			return nil, No("%s is a %s, not a symlink", path, kindOfFile(info))
		}
		return info, Pass()
	}
	if target != "" {
		if r := judgeTarget(path, target); r.Outcome != readiness.Pass {
			return nil, r
		}
	}
	if info, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, Fail("%s is a symlink to something that does not exist", path)
	} else if err != nil {
		return nil, pathFailure(path, err)
	}
	return info, Pass()
}

func (p *fileProbe) judgeDigest(path string, f *os.File) Result {
	if p.sha256 == "" {
		return Pass()
	}
	p.hashing.Store(true)
	defer p.hashing.Store(false)
	sum, err := p.digest.Of(f)
	if err != nil {
		return pathFailure(path, err)
	}
	if sum == p.sha256 {
		return Pass()
	}
	r := No("%s does not have the expected sha256", path)
	r.Output = sum // which would give away a file that holds only a password
	return r
}

func noAnswerFrom(path string) Result {
	return Fail("%s: the file system does not answer; is a mount dead?", path)
}

// pathFailure is the result for an error of a call on a path.
func pathFailure(path string, err error) Result {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return No("%s does not exist", path)
	case errors.Is(err, fs.ErrPermission), netclient.Starved(err):
		return unreadable(path, err)
	}
	return Fail("%s: %v", path, text.WithoutPath(err))
}

// unreadable is the result for a fault on readyd's side.
func unreadable(what string, err error) Result {
	if netclient.Starved(err) {
		return Blind("cannot look at %s: %v", what, text.WithoutPath(err))
	}
	return Unknown("cannot look at %s: %v", what, text.WithoutPath(err))
}
