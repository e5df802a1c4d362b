package main

import (
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// newLogger writes JSON lines to stderr, or plain ones to a terminal. Unlike
// zap's production logger it does not sample, so no transition is dropped.
func newLogger() (*zap.Logger, zap.AtomicLevel) {
	format := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "message",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.StringDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(format)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	level := zap.NewAtomicLevel()
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), level
}
