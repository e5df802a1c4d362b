package dropin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/readyd/readyd/config"
)

func accept(string) (*config.Config, error) { return &config.Config{}, nil }

func change(folder, name, content string) Change {
	return Change{Folder: folder, Name: name, Document: &Document{toml: content}, Validate: accept}
}

// standInAgent answers every request on a control socket with handler.
func standInAgent(t *testing.T, handler http.HandlerFunc) string {
	dir, err := os.MkdirTemp("", "dropin") // t.TempDir may be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "sock"))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close(); os.RemoveAll(dir) })
	return listener.Addr().String()
}

// wantFolder checks all of conf.d, given as name=content.
func wantFolder(t *testing.T, root string, want ...string) {
	t.Helper()
	var got []string
	entries, _ := os.ReadDir(filepath.Join(root, "conf.d"))
	for _, e := range entries {
		content, _ := os.ReadFile(filepath.Join(root, "conf.d", e.Name()))
		got = append(got, e.Name()+"="+string(content))
	}
	if !slices.Equal(got, want) {
		t.Errorf("conf.d holds %q, want %q", got, want)
	}
}

func wantOutcome(t *testing.T, r Result, want Outcome) {
	t.Helper()
	if r.Outcome != want {
		t.Fatalf("got %+v, want %s", r, want)
	}
}

func TestValidationSeesTheNewFileAndLeavesTheOld(t *testing.T) {
	root := filepath.Join(t.TempDir(), "etc")
	wantOutcome(t, change(root, "a", "old").Apply(t.Context()), Done)
	wantOutcome(t, change(root, "b", "other").Apply(t.Context()), Done)
	if err := os.WriteFile(filepath.Join(root, "../key.pem"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var stage string
	c := change(root, "a", "new")
	c.Validate = func(folder string) (*config.Config, error) {
		stage = folder
		wantFolder(t, root, "a.toml=old", "b.toml=other")
		wantFolder(t, stage, "a.toml=new", "b.toml=other")
		if _, err := os.Stat(filepath.Join(stage, "conf.d/../../key.pem")); err != nil {
			t.Errorf("a relative path leads nowhere: %v", err)
		}
		return nil, errors.New(stage + "/conf.d/a.toml:1: wrong")
	}
	if r := c.Apply(t.Context()); r.Outcome != Invalid || r.Errors[0] != root+"/conf.d/a.toml:1: wrong" {
		t.Errorf("got %+v", r)
	}
	if _, err := os.Stat(stage); err == nil {
		t.Error("the copy, with its secrets, is still there")
	}
}

func TestOfCallersThatClashOneWins(t *testing.T) {
	root := t.TempDir()
	var callers sync.WaitGroup
	for i := range 8 {
		c := change(root, fmt.Sprint(i), "x")
		c.Validate = func(folder string) (*config.Config, error) {
			if files, _ := filepath.Glob(folder + "/conf.d/*.toml"); len(files) > 1 {
				return nil, errors.New("already defined")
			}
			return &config.Config{}, nil
		}
		callers.Go(func() { c.Apply(t.Context()) })
	}
	callers.Wait()
	if files, _ := os.ReadDir(root + "/conf.d"); len(files) != 1 {
		t.Errorf("installed: %v", files)
	}

	unlock, err := file{root, "a.toml"}.lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	wantOutcome(t, change(root, "a", "x").Apply(ctx), Busy)
}

func TestTheNextCallerFinishesWhatAKilledOneBegan(t *testing.T) {
	rejecting := standInAgent(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"error": "no"}`, http.StatusBadRequest) })
	for socket, want := range map[string]string{rejecting: "a.toml=old", "": "a.toml=new"} {
		f := file{t.TempDir(), "a.toml"}
		wantOutcome(t, change(f.root, "a", "old").Apply(t.Context()), Done)
		if err := errors.Join(f.replace([]byte("new"), os.Geteuid()), os.WriteFile(f.draft(), []byte("ha"), 0o600)); err != nil {
			t.Fatal(err)
		}
		again := change(f.root, "a", "new")
		again.Socket = socket
		again.Apply(t.Context())
		wantFolder(t, f.root, want)
	}
}

func TestAnAgentThatHangsIsNotAbsent(t *testing.T) {
	root := t.TempDir()
	wantOutcome(t, change(root, "a", "old").Apply(t.Context()), Done)
	for _, document := range []*Document{{toml: "new"}, nil} {
		ctx, cancel := context.WithCancel(t.Context())
		c := Change{Folder: root, Name: "a", Document: document, Validate: accept}
		c.Socket = standInAgent(t, func(_ http.ResponseWriter, r *http.Request) {
			if ctx.Err() == nil {
				cancel()
				<-r.Context().Done()
			}
		})
		wantOutcome(t, c.Apply(ctx), NoAnswer)
		wantFolder(t, root, "a.toml=old")
	}
}

func TestTheFileBelongsToTheFoldersOwner(t *testing.T) {
	f, owner := file{t.TempDir(), "a.toml"}, os.Geteuid()
	if owner == 0 {
		owner = 4242
		if err := os.Chown(f.root, owner, -1); err != nil {
			t.Fatal(err)
		}
	}
	c := change(f.root, "a", "x")
	wantOutcome(t, c.Apply(t.Context()), Done)
	if info, err := os.Stat(f.path()); err != nil || info.Mode() != 0o600 || ownerOf(info) != owner {
		t.Errorf("got %+v, %v", info, err)
	}
	c.Owner = "no-such-user"
	wantOutcome(t, c.Apply(t.Context()), BadInput)
}

// Whatever is on disk during the validation stays there if the caller is killed.
func TestTheStageHoldsNoSecret(t *testing.T) {
	root, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	c := change(root, "a", "password")
	c.Validate = func(folder string) (*config.Config, error) {
		wantFolder(t, folder, "a.toml=password")
		return nil, filepath.WalkDir(temp, func(path string, e os.DirEntry, err error) error {
			if err == nil && e.Type().IsRegular() {
				t.Errorf("%s is on disk", path)
			}
			return err
		})
	}
	wantOutcome(t, c.Apply(t.Context()), Done)
}

func TestASilentAgentDoesNotCostAFileThatWasAlreadyThere(t *testing.T) {
	f := file{t.TempDir(), "a.toml"}
	// A caller was killed, perhaps after the agent had loaded its file.
	if err := errors.Join(f.makeFolder(), f.replace([]byte("new"), os.Geteuid())); err != nil {
		t.Fatal(err)
	}
	again := change(f.root, "a", "new")
	again.Socket = standInAgent(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantOutcome(t, again.Apply(t.Context()), NoAnswer)
	wantFolder(t, f.root, ".a.toml.old=", "a.toml=new")
}

func TestAnEmptyFileIsPutBack(t *testing.T) {
	root := t.TempDir()
	wantOutcome(t, change(root, "a", "").Apply(t.Context()), Done)
	rejecting := standInAgent(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"error": "no"}`, http.StatusBadRequest) })
	for _, name := range []string{"a", "b"} {
		c := change(root, name, "new")
		c.Socket = rejecting
		wantOutcome(t, c.Apply(t.Context()), Rejected)
		wantFolder(t, root, "a.toml=")
	}
}

func TestAnAgentIsAbsentEvenWithNoTimeLeftToAsk(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := change(t.TempDir(), "a", "new")
	c.Socket = "/nonexistent/sock"
	if r := c.Apply(ctx); r.Outcome != Done || r.Agent != "absent" {
		t.Errorf("got %+v", r)
	}
}
