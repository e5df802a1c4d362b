package gather

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/traffic/compare"
	"github.com/readyd/readyd/internal/traffic/tail"
)

func save(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// lastHour returns a line for each second of it.
func lastHour(line func(at time.Time) string) string {
	var lines strings.Builder
	now := time.Now()
	for ago := 3599; ago >= 0; ago-- {
		lines.WriteString(line(now.Add(-time.Duration(ago)*time.Second)) + "\n")
	}
	return lines.String()
}

// historyOf is for a program that has run for a day, and a release that began some time ago.
func historyOf(t *testing.T, path string, ago time.Duration) compare.Log {
	f := &found{processes: []procfs.Stat{{Started: procfs.SinceBoot() - 24*time.Hour}}}
	return (&Service{Asked: []string{"/ours"}}).history(t.Context(), f, []tail.Log{{Path: path}}, time.Now().Add(-ago))
}

func near(got, want float64) bool { return got > want-30 && got < want+30 }

func TestHistoryIsTheLastTenMinutesInAnyZone(t *testing.T) {
	for _, hours := range []int{0, -8, 5} {
		path := save(t, filepath.Join(t.TempDir(), "app.log"), lastHour(func(at time.Time) string {
			return at.In(time.FixedZone("", hours*3600)).Format(time.DateTime) + " ERROR late"
		}))
		if l := historyOf(t, path, 24*time.Hour); !near(l.Seconds, 600) || !near(l.Errors.Count, 600) {
			t.Errorf("at UTC%+d: %g errors in %gs", hours, l.Errors.Count, l.Seconds)
		}
	}
}

func TestHistoryLeavesOutEarlierReleases(t *testing.T) {
	path := save(t, filepath.Join(t.TempDir(), "app.log"), lastHour(func(at time.Time) string {
		switch ago := time.Since(at); {
		case ago > 50*time.Minute:
			return at.Format(time.RFC3339) + " ERROR a bad release"
		case ago > 20*time.Minute && ago < 30*time.Minute:
			return at.Format(time.RFC3339) + " ERROR rare"
		}
		return at.Format(time.RFC3339) + " INFO well"
	}))
	if l := historyOf(t, path, 40*time.Minute); len(l.Kinds) != 1 || l.Errors.Count != 0 {
		t.Errorf("%d kinds are known, and %g errors count", len(l.Kinds), l.Errors.Count)
	}
}

func TestHistoryIsAsLongAsWhatIsRead(t *testing.T) {
	padding := strings.Repeat("x", 32<<10)
	now := time.Now()
	var lines strings.Builder
	for ago := 400; ago >= 0; ago-- {
		fmt.Fprintln(&lines, now.Add(-time.Duration(ago)*time.Second).Format(time.RFC3339), "ERROR late", padding[:len(padding)/2])
		fmt.Fprintln(&lines, now.Add(-time.Duration(ago)*time.Second).Format(time.RFC3339), "INFO", padding[:len(padding)/2])
	}
	l := historyOf(t, save(t, filepath.Join(t.TempDir(), "app.log"), lines.String()), time.Hour)
	if want := float64(maxRead / len(padding)); !near(l.Seconds, want) || !near(l.Errors.Count, want) {
		t.Errorf("%g errors in %gs, want about %g of each", l.Errors.Count, l.Seconds, want)
	}
}

func TestHistoryStartsAtARotation(t *testing.T) {
	path := save(t, filepath.Join(t.TempDir(), "app.log"), time.Now().Format(time.RFC3339)+" INFO well\n")
	rotated := time.Now().Add(-100 * time.Second)
	if err := os.Chtimes(save(t, path+"-20260102.gz", ""), rotated, rotated); err != nil {
		t.Fatal(err)
	}
	if l := historyOf(t, path, time.Hour); !near(l.Seconds, 100) {
		t.Errorf("it covers %gs", l.Seconds)
	}
}

func TestMonitorsAreNoUsers(t *testing.T) {
	for lines, want := range map[string]float64{
		`"GET /a HTTP/1.1" 200 9`:                                     1,
		`"GET /healthz HTTP/1.1" 200 9`:                               0,
		`"GET /ours HTTP/1.1" 200 9`:                                  0,
		`"GET /a HTTP/1.1" 200 9 "-" "ELB-HealthChecker/2.0"`:         0,
		`"GET /ours" 200 9 "-" "readyd"` + "\n" + `"GET /ours" 200 9`: 1,
	} {
		log := compare.NewLog(&compare.Log{})
		c := counter{log: &log, start: time.Now(), asked: []string{"/ours"}}
		for line := range strings.Lines(lines) {
			c.add([]byte(strings.TrimSpace(line)), c.start)
		}
		if log.Users.Count != want {
			t.Errorf("%s: %g users", lines, log.Users.Count)
		}
	}
}

func TestOnlyALinkThatWasSwitchedCounts(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	point := func(link, release string) {
		save(t, filepath.Join(top, "releases", release, "app", "main.py"), "")
		_ = os.Remove(filepath.Join(top, link)) // it is not there the first time
		if err := os.Symlink("releases/"+release, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	point("current", "1")
	point("stable", "1")
	point("next", "2")
	links := linksTo([]compare.Tree{{Folders: []string{top + "/releases/1/app"}}})
	point("current", "2")
	if got := switched(links); len(links) != 2 || len(got) != 1 || got[top+"/current"] != top+"/releases/2" {
		t.Errorf("of %v, these are switched: %v", links, got)
	}
}
