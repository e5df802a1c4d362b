package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A history and a list of deployments are files of JSON lines. The first line gives the format.

func header() []byte { return fmt.Appendf(nil, "{\"format\":%d}\n", format) }

func checkHeader(path string, start []byte) error {
	var head struct{ Format int }
	first, _, _ := bytes.Cut(start, []byte("\n"))
	if json.Unmarshal(first, &head) == nil && head.Format > format {
		return newerError(path, head.Format)
	}
	return nil
}

// readLines takes a missing file for an empty one.
func readLines[T any](path string, whole func(*T) bool) ([]T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decodeLines(data, whole), checkHeader(path, data)
}

// decodeLines passes over the header and damaged lines, such as one that a power cut tore.
func decodeLines[T any](data []byte, whole func(*T) bool) []T {
	list := make([]T, 0, bytes.Count(data, []byte("\n")))
	for line := range bytes.Lines(data) {
		var entry T
		if json.Unmarshal(line, &entry) == nil && whole(&entry) {
			list = append(list, entry)
		}
	}
	return list
}

func encodeLines[T any](start []byte, list []T) []byte {
	out := bytes.NewBuffer(start)
	lines := json.NewEncoder(out)
	for _, entry := range list {
		_ = lines.Encode(entry) // neither the types nor the buffer can fail
	}
	return out.Bytes()
}

// appendLines returns the file's new size.
func appendLines[T any](path string, added []T) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	var start []byte
	if size == 0 {
		start = header()
	} else if err := checkHeader(path, readAt(f, 0, 64)); err != nil {
		return 0, err
	} else if string(readAt(f, size-1, 1)) != "\n" {
		start = []byte("\n") // ends a torn line
	}
	n, err := f.Write(encodeLines(start, added))
	if err != nil {
		_ = f.Truncate(size) // so that trying again repeats no line
	}
	return size + int64(n), err
}

// readAt returns as much as it can get.
func readAt(f *os.File, offset int64, length int) []byte {
	data := make([]byte, length)
	n, _ := f.ReadAt(data, offset)
	return data[:n]
}
