// Package logging is the agent's log. Writing to it never waits: if nobody reads
// the other end, lines are dropped and counted.
package logging

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// Log writes JSON lines, or plain ones to a terminal. Unlike zap's production
// logger it does not sample, so no transition is left out while the reader keeps up.
type Log struct {
	*zap.Logger
	Level zap.AtomicLevel
	*Queue
}

// New starts a log, which the caller must close.
func New(out io.Writer) *Log {
	format := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "message",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(format)
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		encoder = zapcore.NewConsoleEncoder(format)
	} else if ok && isJournal(file) {
		encoder = prioritized{encoder}
	}
	l := &Log{Level: zap.NewAtomicLevel(), Queue: newQueue(out)}
	l.Logger = zap.New(zapcore.NewCore(encoder, zapcore.AddSync(l.Queue), l.Level))
	l.start(func(lines uint64) {
		l.Error("log lines were dropped, because nothing read them", zap.Uint64("lines", lines))
	})
	return l
}

// isJournal makes the test that systemd.exec(5) describes: the variable alone may be inherited.
func isJournal(file *os.File) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(int(file.Fd()), &stat) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// prioritized starts each line with its syslog priority, which the journal takes off.
type prioritized struct{ zapcore.Encoder }

func (p prioritized) Clone() zapcore.Encoder { return prioritized{p.Encoder.Clone()} }

func (p prioritized) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	line, err := p.Encoder.EncodeEntry(entry, fields)
	if err != nil {
		return nil, err
	}
	priority := [...]string{"<7>", "<6>", "<4>", "<3>"}[min(entry.Level, zap.ErrorLevel)-zap.DebugLevel]
	text := line.String()
	line.Reset()
	line.AppendString(priority + text)
	return line, nil
}
