// Package dropin changes one file in conf.d: it validates the file with the rest
// of the configuration, writes it, has the agent load it, and undoes the change
// if the agent does not.
package dropin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/readyd/readyd/config"
	"github.com/readyd/readyd/internal/base/text"
	"github.com/readyd/readyd/internal/judge/protocol"
	"github.com/readyd/readyd/internal/operate/control"
)

// Outcome says how a change ended. After any but Done and Failed, the file is as it was.
type Outcome string

// The outcomes. Modules act on these words, so they never change.
const (
	Done        Outcome = "done"
	BadInput    Outcome = "bad_input"    // the name, the owner or the document cannot be used
	Invalid     Outcome = "invalid"      // the configuration as a whole has mistakes
	Rejected    Outcome = "rejected"     // it is valid, but the agent would not load it
	OtherFolder Outcome = "other_folder" // the agent reads its configuration elsewhere
	Busy        Outcome = "busy"         // another caller kept the folder locked
	NoAnswer    Outcome = "no_answer"    // an agent is there, but did not answer
	Failed      Outcome = "failed"       // a file could not be read or written
)

// Result tells what a change did, or in a dry run would do. It holds no setting's value.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Changed is true if the file, or the roles in force, are not what they were.
	Changed bool   `json:"changed"`
	Path    string `json:"path"`
	// File is created, updated, removed, secured (only its mode or owner was wrong) or unchanged.
	File string `json:"file"`
	// Settings holds dotted keys, and Roles what the agent's reload touched.
	Settings Differences `json:"settings"`
	Roles    Differences `json:"roles"`
	// Agent is reloaded, absent or not_asked.
	Agent  string   `json:"agent"`
	Errors []string `json:"errors"`
}

// Differences lists names, in the form in which a reload does.
type Differences = protocol.Reloaded

func none() Differences {
	return Differences{Added: []string{}, Changed: []string{}, Removed: []string{}}
}

// Refuse is the result of a change that was not made.
func Refuse(outcome Outcome, path string, why error) Result {
	return Result{
		Outcome: outcome, Path: path, File: "unchanged", Settings: none(), Roles: none(),
		Agent: "not_asked", Errors: strings.Split(why.Error(), "\n"),
	}
}

// Change is a change to Folder/conf.d/Name.toml.
type Change struct {
	Folder string // absolute
	Name   string
	// Document is what the file is to hold, or nil to remove it.
	Document *Document
	// Owner is the name or id of the only user who may read the file. By default
	// that is whoever owns conf.d.
	Owner  string
	DryRun bool
	// Socket is the agent's, or "" to leave the agent alone.
	Socket string
	// AwaitAgent waits, while the context lasts, for an agent that is not running yet.
	AwaitAgent bool
	// Needs names roles of other files that the agent must have loaded too.
	Needs []string
	// Validate checks a configuration folder as the agent would.
	Validate func(folder string) (*config.Config, error)
}

// Apply makes the change. The context limits the waits for other callers and for the agent.
func (c Change) Apply(ctx context.Context) Result {
	name := strings.TrimSuffix(c.Name, ".toml")
	if !regexp.MustCompile(`^\w[\w.-]{0,229}$`).MatchString(name) {
		return Refuse(BadInput, "", fmt.Errorf("%q cannot name a file in conf.d; use letters, digits, _, - and ., and start with none of the last two", text.Cut(c.Name, 80)))
	}
	f := file{root: c.Folder, name: name + ".toml"}
	result, outcome, err := c.apply(ctx, f)
	if err != nil {
		return Refuse(outcome, f.path(), errors.New(c.Document.redact(err.Error(), f.path())))
	}
	return result
}

func (c Change) apply(ctx context.Context, f file) (Result, Outcome, error) {
	if info, err := os.Stat(c.Folder); err == nil && !info.IsDir() {
		return Result{}, BadInput, fmt.Errorf("%s is a file; a drop-in needs the agent to read a folder with a conf.d", c.Folder)
	}
	owner, err := f.owner(c.Owner)
	if err != nil && !c.DryRun { // the run that is rehearsed may create the user
		return Result{}, BadInput, err
	}
	if !c.DryRun && c.Document != nil {
		if err := f.makeFolder(); err != nil {
			return Result{}, Failed, err
		}
	}
	unlock, err := f.lock(ctx)
	if errors.Is(err, errBusy) {
		return Result{}, Busy, err
	} else if err != nil {
		return Result{}, Failed, err
	}
	defer unlock()

	old, err := f.read()
	if err != nil {
		return Result{}, Failed, err
	}
	content := c.Document.bytes()
	if outcome, err := c.validateWith(f, content); err != nil {
		return Result{}, outcome, err
	}

	result := Result{Outcome: Done, Path: f.path(), Settings: compare(old, content), Roles: none(), Agent: "not_asked", Errors: []string{}}
	result.File = verb(old, content, f.isPrivate(owner))
	result.Changed = result.File != "unchanged"
	if c.DryRun {
		return result, Done, nil
	}
	if result.Changed {
		if err := f.replace(content, owner); err != nil {
			return Result{}, Failed, errors.Join(fmt.Errorf("cannot change %s: %w", f.path(), text.WithoutPath(err)), f.undo())
		}
	}
	// Also with no change: an earlier caller may have been killed before its reload.
	if c.Socket != "" {
		outcome, err := c.enforce(ctx, slices.Concat(c.Needs, Roles(old), Roles(content)), &result)
		if err != nil && !result.Changed && outcome != Rejected {
			return Result{}, outcome, err // the killed caller's file may be in force
		} else if err != nil {
			return c.rollBack(ctx, f, outcome, err)
		}
	}
	return result, Failed, f.commit()
}

func (c Change) rollBack(ctx context.Context, f file, outcome Outcome, cause error) (Result, Outcome, error) {
	if err := f.undo(); err != nil {
		return Result{}, Failed, fmt.Errorf("%w\nand the earlier %s could not be put back: %w", cause, f.path(), text.WithoutPath(err))
	}
	// The agent may have loaded the file after all, or be reporting a rejected reload.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	_ = control.New(c.Socket).Post(ctx, "/v1/reload", nil, &protocol.Reloaded{}) // the cause is reported already
	return Result{}, outcome, cause
}

// verb says what must happen to a file. A nil content stands for no file.
func verb(old, content []byte, private bool) string {
	switch {
	case old == nil && content == nil:
		return "unchanged"
	case old == nil:
		return "created"
	case content == nil:
		return "removed"
	case !bytes.Equal(old, content):
		return "updated"
	case !private:
		return "secured"
	}
	return "unchanged"
}
