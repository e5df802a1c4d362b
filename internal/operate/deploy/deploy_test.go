package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/readyd/readyd/internal/judge/protocol"
)

func TestRewrite(t *testing.T) {
	for _, c := range []struct{ id, command, want string }{
		{"1.4.2", "apt-get install shop=1.4.2", "apt-get install shop=OLD"},
		{"1.4.2", "tar xf shop-v1.4.2.tgz /srv/1.4.2/", "tar xf shop-vOLD.tgz /srv/OLD/"},
		{"1", "get 127.0.0.1 1 dev1 2>&1 $1", "get 127.0.0.1 OLD dev1 2>&1 $1"},
		{"1.4", "install 1.4.2 11.4", ""},
		{"1.4.2", "systemctl restart shop", ""},
		{"1.4.2", "sh -c up:$READYD_DEPLOYMENT", "sh -c up:$READYD_DEPLOYMENT"},
	} {
		back, ok := Rewrite(strings.Fields(c.command), c.id, "OLD")
		if ok != (c.want != "") || ok && strings.Join(back, " ") != c.want {
			t.Errorf("%s in %q: got %q, %v", c.id, c.command, back, ok)
		}
	}
}

func TestATimeIsNoVersionToGoBackTo(t *testing.T) {
	const earlier, later = "20260101T000000Z", "20260102T000000Z"
	if way := wayBack([]string{"apt-get", "install", "shop=1.4.2"}, "1.4.2", earlier); way.Command != nil {
		t.Errorf("got %q", way.Command)
	}
	if way := wayBack([]string{"activate", later}, later, earlier); !slices.Equal(way.Command, []string{"activate", earlier}) {
		t.Errorf("got %q: %s", way.Command, way.Obstacle)
	}
}

func TestTheInstalledVersionIsTheWayBackWhereNoIDNamesIt(t *testing.T) {
	command := []string{"install", "coreutils=99"}
	installed := installedVersion(t.Context(), command, "99")
	if installed == "" {
		t.Skip("neither dpkg nor rpm has installed coreutils")
	}
	const aTime = "20260101T000000Z"
	for name, c := range map[string]struct {
		current string
		timings protocol.RoleTimings
		want    string
	}{
		"no deployment yet":    {"", protocol.RoleTimings{}, installed},
		"named after the time": {aTime, protocol.RoleTimings{WayBack: aTime}, installed},
		"named":                {"7", protocol.RoleTimings{WayBack: "7"}, "7"},
		"half changed":         {"", protocol.RoleTimings{HalfChanged: true}, ""},
		"failed":               {"8", protocol.RoleTimings{WayBack: aTime}, ""},
	} {
		role, got := &target{current: c.current, timings: c.timings}, ""
		if way := role.wayBack(t.Context(), command, "99"); way != nil && way.Command != nil {
			got = way.Deployment
		}
		if got != c.want {
			t.Errorf("%s: the way back is %q, want %q", name, got, c.want)
		}
	}
}

func TestAShellReadsWhatQuoteWrote(t *testing.T) {
	words := []string{"shop=1.4.2", "", "a b", "it's", `"$HOME"`, "~", "*", "a\nb", "a\n", "#", "`id`", `\`, "{a,b}", "é"}
	out, err := exec.Command("sh", "-c", `printf '%s|' `+Quote(words...)).Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "|"), "|"); err != nil || !slices.Equal(got, words) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARoleIsLockedByOneFileAtATime(t *testing.T) {
	path := t.TempDir() + "/lock"
	open := func() *os.File {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	first, second := open(), open()
	if err := errors.Join(claim(t.Context(), first, "web"), claim(t.Context(), second, "db")); err != nil {
		t.Fatal(err)
	}
	if err := claim(t.Context(), second, "web"); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("(pid %d)", os.Getpid())) {
		t.Errorf("a second lock gave %v", err)
	}
	first.Close()
	if err := claim(t.Context(), second, "web"); err != nil {
		t.Error(err)
	}
}

func TestTraffic(t *testing.T) {
	const never = time.Hour
	released := errors.New("released")
	for name, c := range map[string]struct {
		clientsLeave, release, want time.Duration
		countErr, err               error
		note                        bool
	}{
		"no clients":          {0, never, 3 * time.Second, nil, nil, false},
		"a slow request":      {5 * time.Second, never, 5 * time.Second, nil, nil, false},
		"an idle connection":  {never, never, 33 * time.Second, nil, nil, true},
		"they can't be seen":  {0, never, 33 * time.Second, os.ErrPermission, nil, true},
		"released, in notice": {never, time.Second, time.Second, nil, released, false},
		"released, in linger": {never, 9 * time.Second, 9 * time.Second, nil, released, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, said := time.Now(), ""
			traffic := Traffic{
				Say: func(format string, args ...any) { said += fmt.Sprintf(format, args...) },
				Clients: func(...uint16) (int, error) {
					return int(max(c.clientsLeave-time.Since(start), 0) / lookEvery), c.countErr
				},
				StillHeld: func(context.Context) error {
					if time.Since(start) >= c.release {
						return released
					}
					return nil
				},
			}
			traffic.Add(protocol.RoleTimings{Notice: time.Second, Linger: 30 * time.Second, Ports: []int{80}})
			traffic.Add(protocol.RoleTimings{Notice: 3 * time.Second, Linger: time.Minute})
			if err := traffic.Leave(t.Context()); !errors.Is(err, c.err) || time.Since(start) != c.want || strings.Contains(said, "note:") != c.note {
				t.Errorf("%s: %v after %v; it said %q", name, err, time.Since(start), said)
			}
		})
	}
}

func TestAStarvedAgentDoesNotHideThatTheChangeWasMade(t *testing.T) {
	err := changeWasMade("2", protocol.Refuse(http.StatusServiceUnavailable, "the configuration cannot be read in time"))
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok || !refusal.Passing() || !strings.HasPrefix(err.Error(), "the command ran, so the change was made") {
		t.Errorf("got %v", err)
	}
}
