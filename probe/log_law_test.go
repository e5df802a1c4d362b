package probe

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/readyd/readyd/readiness"
)

// rotation is a logrotate configuration.
type rotation struct {
	// name has the number of a copy as its first argument, and a date as its second.
	name                           string
	copyTruncate, compress, delays bool
}

// mistreatedLog is a service's log, an agent that may be down, and the true count.
type mistreatedLog struct {
	watchedLog
	rotation
	t *rapid.T

	writer                           *os.File
	lines, errors, rotations, copies int
	down                             bool
	// seen means that the agent has stored a place among the lines of the present file. Of a
	// file that is filled and destroyed between two looks, no program could learn afterwards.
	seen, empty bool
}

func (m *mistreatedLog) must(err error) {
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *mistreatedLog) reopen() {
	if m.writer != nil {
		m.must(m.writer.Close())
	}
	var err error
	m.writer, err = os.OpenFile(m.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	m.must(err)
}

func (m *mistreatedLog) write(t *rapid.T) {
	var text []byte
	for range rapid.SampledFrom([]int{1, 2, 5, 80}).Draw(t, "lines") {
		level := "info"
		m.lines++
		if m.lines%3 != 0 {
			level = "ERROR"
			m.errors++
		}
		text = fmt.Appendf(text, "%08d %s\n", m.lines, level)
	}
	_, err := m.writer.Write(text)
	m.must(err)
	m.empty = false
}

// copyName is where the copy of that age is kept. The newest is 1.
func (m *mistreatedLog) copyName(age int) string {
	return filepath.Join(filepath.Dir(m.path), fmt.Sprintf(m.name, age, 20260101+m.rotations-age))
}

func (m *mistreatedLog) pack(path string) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	info, statErr := os.Stat(path)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(text)
	m.must(errors.Join(err, statErr, w.Close(), os.WriteFile(path+".gz", packed.Bytes(), 0o600)))
	m.must(errors.Join(os.Chtimes(path+".gz", info.ModTime(), info.ModTime()), os.Remove(path)))
}

func (m *mistreatedLog) rotate(t *rapid.T) {
	if m.compress && m.delays {
		m.pack(m.copyName(1))
	}
	var older []string
	for age := 1; age <= m.rotations; age++ {
		older = append(older, m.copyName(age))
	}
	m.rotations++
	for age := len(older); age > 0; age-- {
		for _, suffix := range []string{"", ".gz"} {
			_ = os.Rename(older[age-1]+suffix, m.copyName(age+1)+suffix) // only one of them exists
		}
	}
	if m.copyTruncate {
		text, err := os.ReadFile(m.path)
		m.must(errors.Join(err, os.WriteFile(m.copyName(1), text, 0o600)))
		m.mayPause(t)
		m.must(os.Truncate(m.path, 0))
	} else {
		m.must(os.Rename(m.path, m.copyName(1)))
		m.mayPause(t)
		m.must(os.WriteFile(m.path, nil, 0o600))
		if rapid.Bool().Draw(t, "writes before it reopens") {
			m.write(t)
		}
		m.reopen()
	}
	m.mayPause(t)
	if m.compress && !m.delays {
		m.pack(m.copyName(1))
	}
	m.seen, m.empty = false, true
	// Some rotations may bear one date, but not more of them than a follower remembers.
	if m.rotations%4 == 0 {
		awaitLaterDates()
	}
}

// awaitLaterDates waits for the clock that dates files, which goes on by ticks and outside a bubble.
func awaitLaterDates() {
	var start, ticked unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME, &start)
	for ticked.Nano() <= start.Nano() {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(time.Millisecond))), nil)
		_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &ticked)
	}
}

// mayPause lets the agent's follower look, which it does only while time passes.
func (m *mistreatedLog) mayPause(t *rapid.T) {
	time.Sleep(rapid.SampledFrom([]time.Duration{0, 0, 75 * time.Millisecond, 1510 * time.Millisecond}).Draw(t, "pause"))
	synctest.Wait()
}

// destroy is for the acts that leave no copy.
func (m *mistreatedLog) destroy(act func() error) func(*rapid.T) {
	return func(t *rapid.T) {
		if !m.seen {
			t.Skip()
		}
		m.must(act())
		m.reopen()
		m.seen, m.empty = false, true
	}
}

// replaceByCopy is sed -i, or an editor.
func (m *mistreatedLog) replaceByCopy(*rapid.T) {
	text, err := os.ReadFile(m.path)
	m.copies++
	spare := filepath.Join(filepath.Dir(m.path), fmt.Sprint("sed", m.copies))
	m.must(errors.Join(err, os.WriteFile(spare, text, 0o600), os.Rename(spare, m.path)))
	m.reopen()
	m.seen = false
}

func (m *mistreatedLog) look(t *rapid.T, mayBeUnknown bool) {
	r := m.run()
	m.down, m.seen = false, !m.empty
	if r.Outcome == readiness.Unknown && mayBeUnknown {
		return
	}
	if r.Outcome != readiness.Pass || r.Values["forbidden"] != fmt.Sprint(m.errors) {
		t.Fatalf("of %d errors it counted %s, and gave %s: %s", m.errors, r.Values["forbidden"], r.Outcome, r.Cause)
	}
}

func mistreatLogs(t *testing.T, onlyRotate bool) {
	_ = flag.Set("rapid.seed", flagOr("rapid.seed", "7323"))
	mistreat := func(r *rapid.T) {
		m := &mistreatedLog{watchedLog: newWatchedLog(t, "forbid = 'ERROR'", "max = 1000000", "may_be_silent = true"), t: r}
		m.rotation = rotation{
			name:         rapid.SampledFrom([]string{"shop.log.%[1]d", "shop.log-%[2]d", "shop.%[1]d.log", "shop-%[2]d.log", "old/shop.log.%[1]d"}).Draw(r, "name"),
			copyTruncate: rapid.Bool().Draw(r, "copytruncate"), compress: rapid.Bool().Draw(r, "compress"), delays: rapid.Bool().Draw(r, "delaycompress"),
		}
		m.must(os.Mkdir(filepath.Join(filepath.Dir(m.path), "old"), 0o700))
		m.reopen()
		defer func() {
			m.writer.Close()
			m.host.Close()
		}()
		m.write(r)
		m.rotate(r)
		m.write(r)
		// The follower would wait by itself until files get later dates than these, but not on a bubble's clock.
		awaitLaterDates()
		m.errors, m.in.Span.Stage = 0, OnTrial
		m.look(r, false)
		acts := map[string]func(*rapid.T){
			"write": m.write, "write too": m.write, "rotate": m.rotate, "pause": m.mayPause,
			"look": func(r *rapid.T) { m.look(r, !onlyRotate) },
			"stop the agent": func(r *rapid.T) {
				if m.down {
					r.Skip()
				}
				m.reload()
				m.down = true
			},
		}
		if !onlyRotate {
			acts["truncate"] = m.destroy(func() error { return os.Truncate(m.path, 0) })
			acts["remove"] = m.destroy(func() error { return os.Remove(m.path) })
			acts["replace by a copy"] = m.replaceByCopy
		}
		r.Repeat(acts)
		m.look(r, !onlyRotate)
	}
	rapid.Check(t, func(r *rapid.T) { rapid.SyncTest(r, mistreat) })
}

// flagOr lets the command line override a default.
func flagOr(name, fallback string) string {
	if given := flag.Lookup(name); given.Value.String() != given.DefValue {
		return given.Value.String()
	}
	return fallback
}

func TestUnderLogrotateTheCountIsExact(t *testing.T) { mistreatLogs(t, true) }

func TestWhateverBefallsALogTheCountIsExactOrUnknown(t *testing.T) { mistreatLogs(t, false) }
