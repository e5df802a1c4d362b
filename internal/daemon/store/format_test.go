package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/readyd/readyd/internal/judge/stored"
	"github.com/readyd/readyd/readiness"
)

const currentSample = "../../../testdata/stored/v3"

// The sample uses every field, so a field that is lost or renamed shows.
func TestFormat3OpensWhole(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(currentSample)))
	d, state := open(t, dir, machine)
	history, err := d.History("web")
	must(t, err)
	deployments, err := d.Deployments("web")
	must(t, err)

	fresh := t.TempDir()
	again, _ := open(t, fresh, machine)
	must(t, again.Save(t.Context(), state))
	must(t, again.Append("web", history))
	for _, deployment := range deployments {
		must(t, again.AddDeployment(t.Context(), "web", deployment))
	}
	for _, name := range []string{"state.json", "history/web.jsonl", "deployments/web.jsonl"} {
		if diff := cmp.Diff(content(t, currentSample, name), content(t, fresh, name)); diff != "" {
			t.Errorf("the format of %s has changed without a new version:\n%s", name, diff)
		}
	}
}

func TestTheLastHundredDeploymentsAreKeptOnceEach(t *testing.T) {
	d, _ := open(t, t.TempDir(), machine)
	for i := range int64(104) {
		n := min(i, 102) // the last begin is tried twice
		must(t, d.AddDeployment(t.Context(), "web", stored.Deployment{ID: "same", BeganAt: time.Unix(n, 0), Dips: int(i), Outcome: stored.Good}))
	}
	if list, err := d.Deployments("web"); err != nil || len(list) != 100 || list[0].Dips != 3 || list[99].Dips != 103 {
		t.Errorf("%d deployments: %v", len(list), err)
	}
}

// rows reads a word per row: a reason or "ready", with :PROBE for a cause, !EVENT, or @MINUTES.
func rows(words string) (list []stored.Transition) {
	var at time.Time
	for i, word := range strings.Fields(words) {
		if minutes, ok := strings.CutPrefix(word, "@"); ok {
			d, _ := time.ParseDuration(minutes + "m")
			at = at.Add(d)
			continue
		}
		word, event, _ := strings.Cut(word, "!")
		reason, probe, _ := strings.Cut(word, ":")
		t := stored.Transition{Time: at, Sequence: uint64(i), State: readiness.Pending, Reason: readiness.Reason(reason), Event: event, Cause: probe + ": " + fmt.Sprint(i)}
		if reason == "ready" {
			t.State, t.Reason = readiness.Ready, ""
		}
		list = append(list, t)
	}
	return list
}

func TestFold(t *testing.T) {
	for words, want := range map[string]string{
		"waiting!begin settling waiting:a settling waiting:b settling waiting:a settling ready": "waiting settling waiting×3 settling ready",
		"ready dipping:a settling ready dipping:a settling ready":                               "ready dipping×2 settling ready",
		"dipping:a settling ready dipping:b":                                                    "dipping settling ready dipping",
		"dipping:a ready @4 dipping:a ready @4 dipping:a ready @6 dipping:a":                    "dipping×3 ready dipping",
		"waiting:a settling settling!mark waiting:a":                                            "waiting settling settling waiting",
		"waiting!start waiting!start":                                                           "waiting waiting",
		"waiting:a never_ready waiting:a":                                                       "waiting never_ready waiting",
	} {
		all := rows(words)
		folded := Fold(slices.Clone(all))
		var got []string
		for _, row := range folded {
			word := strings.TrimPrefix(string(row.State)+string(row.Reason), "pending")
			if row.Repeats > 0 {
				word += fmt.Sprint("×", row.Repeats+1)
			}
			got = append(got, word)
		}
		if strings.Join(got, " ") != want || folded[len(folded)-1].Sequence != all[len(all)-1].Sequence {
			t.Errorf("%s\nbecame %v, want %s", words, got, want)
		}
		for cut := range all { // a file is folded whenever it happens to be full
			if inParts := Fold(slices.Concat(Fold(slices.Clone(all[:cut])), all[cut:])); !cmp.Equal(inParts, folded) {
				t.Errorf("%s\nfolded after %d rows: %+v", words, cut, inParts)
			}
		}
	}
}

func TestAFloodOfRepeatsEvictsNoHistory(t *testing.T) {
	d, _ := open(t, t.TempDir(), machine)
	must(t, d.Append("web", rows("waiting!begin")))
	for range 20 {
		must(t, d.Append("web", rows(strings.Repeat("settling waiting:a ", 500))))
	}
	if past, err := d.History("web"); err != nil || len(past) != 3 || past[2].Repeats != 9999 {
		t.Errorf("%d rows, %v", len(past), err)
	}
}
