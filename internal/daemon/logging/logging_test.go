package logging

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestLinesThatNobodyReadsAreDroppedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		log := New(writer)
		const lines = 5000
		for range lines {
			log.Info(strings.Repeat("x", 1000))
		}
		time.Sleep(stallLimit)
		dropped, stalled := log.Health()
		if dropped < lines/2 || !stalled {
			t.Errorf("%d dropped, and stalled is %v", dropped, stalled)
		}
		read, in := 0, bufio.NewScanner(reader)
		for in.Scan() && !strings.Contains(in.Text(), "were dropped") {
			read++
		}
		if want := fmt.Sprintf(`"lines":%d}`, dropped); !strings.HasSuffix(in.Text(), want) || read+int(dropped) > lines {
			t.Errorf("after %d lines came %s, want %s", read, in.Text(), want)
		}
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		log.Close()
		writer.Close()
		if _, stalled := log.Health(); stalled {
			t.Error("it is still stalled")
		}
	})
}

func TestOnlyTheJournalGetsPriorities(t *testing.T) {
	for _, isJournal := range []bool{true, false} {
		reader, writer, err := os.Pipe()
		var stat syscall.Stat_t
		if err != nil || syscall.Fstat(int(writer.Fd()), &stat) != nil {
			t.Fatal(err)
		}
		if !isJournal {
			stat.Ino++
		}
		t.Setenv("JOURNAL_STREAM", fmt.Sprintf("%d:%d", stat.Dev, stat.Ino))
		log := New(writer)
		log.Info("a")
		log.With().Warn("b")
		log.Error("c")
		log.Close()
		writer.Close()
		text, _ := io.ReadAll(reader)
		reader.Close()
		var starts string
		for line := range strings.Lines(string(text)) {
			starts += line[:strings.IndexByte(line, '{')]
		}
		if want := map[bool]string{true: "<6><4><3>"}[isJournal]; starts != want || strings.Count(string(text), "\n") != 3 {
			t.Errorf("got %s", text)
		}
	}
}
