package tail

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// events is what inotify tells of a log. It spares the follower needless looks, and gives
// evidence that no file holds afterwards. A nil *events tells nothing, as when the kernel's limit is reached.
//
// fsnotify reports neither opening nor closing, on which that evidence rests.
type events struct {
	fd int

	mu    sync.Mutex
	files map[int32]*fileEvents
	// patterns holds, by folder, the names that bear on the log.
	patterns map[int32][]string
	names    map[entry]*nameEvents
	// news means that something has happened since the follower last began a look.
	news bool
}

// entry is a name in a watched folder.
type entry struct {
	folder int32
	name   string
}

// fileEvents is what has happened to an open file.
type fileEvents struct {
	watch int32
	// wasRead means that another reader has had it open, as making a copy takes.
	wasRead bool
	// written means that it was written or emptied since the flag was cleared.
	written bool
	// These are about the time since the old release was last seen running.
	opened, writtenAfterOpen, closedAfterWrite bool
}

// nameEvents is what has happened to a name.
type nameEvents struct {
	// created means that the latest file came by being created under it, and moved that it was moved there.
	created, moved bool
	// unseen counts the files that were created under it, less those that the follower has met.
	unseen int
}

func newEvents() *events {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	return &events{fd: fd, files: map[int32]*fileEvents{}, patterns: map[int32][]string{}, names: map[entry]*nameEvents{}}
}

func (e *events) close() {
	if e != nil {
		unix.Close(e.fd)
	}
}

// watchFile returns nil if the kernel will tell nothing of f.
func (e *events) watchFile(f *os.File) *fileEvents {
	if e == nil {
		return nil
	}
	const mask = unix.IN_MODIFY | unix.IN_OPEN | unix.IN_CLOSE | unix.IN_MOVE_SELF
	watch, err := unix.InotifyAddWatch(e.fd, "/proc/self/fd/"+strconv.Itoa(int(f.Fd())), mask)
	if err != nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	heard := &fileEvents{watch: int32(watch)}
	e.files[heard.watch] = heard
	return heard
}

func (e *events) forgetFile(heard *fileEvents) {
	if heard == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	_, _ = unix.InotifyRmWatch(e.fd, uint32(heard.watch)) // it is gone already if the file is
	delete(e.files, heard.watch)
}

// watchPath watches for a new file or link at each step of a path, as far as its folders exist.
func (e *events) watchPath(path string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		e.watchName(path)
	}
}

func (e *events) watchName(path string) (_ entry, ok bool) {
	if e == nil {
		return entry{}, false
	}
	// The kernel would tell two creations as one, if it told nothing in between.
	const mask = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_ONLYDIR
	watch, err := unix.InotifyAddWatch(e.fd, filepath.Dir(path), mask)
	if err != nil {
		return entry{}, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	at := entry{int32(watch), filepath.Base(path)}
	if !e.bearsOnLog(at) {
		e.patterns[at.folder] = append(e.patterns[at.folder], at.name)
	}
	return at, true
}

func (e *events) bearsOnLog(at entry) bool {
	return slices.ContainsFunc(e.patterns[at.folder], func(pattern string) bool {
		matches, _ := filepath.Match(pattern, at.name)
		return matches || pattern == at.name
	})
}

// ofName lets use see and change what has happened to a name up to now.
func (e *events) ofName(path string, use func(*nameEvents)) {
	at, ok := e.watchName(path)
	if !ok {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
	use(e.name(at))
}

func (e *events) name(at entry) *nameEvents {
	if e.names[at] == nil {
		e.names[at] = &nameEvents{}
	}
	return e.names[at]
}

// ofFile is ofName for an open file.
func (e *events) ofFile(heard *fileEvents, use func(*fileEvents)) {
	if heard == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
	use(heard)
}

// beginLook says that all that has happened until now is about to be seen.
func (e *events) beginLook() {
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
	e.news = false
}

// drain needs the lock.
func (e *events) drain() {
	var buffer [4096]byte
	for {
		n, err := unix.Read(e.fd, buffer[:])
		if err != nil || n == 0 {
			return
		}
		for rest := buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			e.take(entry{int32(binary.NativeEndian.Uint32(rest)), string(name)}, binary.NativeEndian.Uint32(rest[4:]))
			rest = rest[end:]
		}
	}
}

func (e *events) take(at entry, mask uint32) {
	switch f := e.files[at.folder]; {
	case mask&unix.IN_Q_OVERFLOW != 0:
		e.news = true
		for _, f := range e.files {
			f.wasRead, f.writtenAfterOpen = true, true
		}
	case f != nil:
		f.take(mask)
		e.news = e.news || mask&(unix.IN_MODIFY|unix.IN_MOVE_SELF) != 0
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 && e.bearsOnLog(at):
		e.news = true
		n := e.name(at)
		n.created, n.moved = mask&unix.IN_CREATE != 0, mask&unix.IN_MOVED_TO != 0
		if n.created {
			n.unseen++
		}
	}
}

func (f *fileEvents) take(mask uint32) {
	switch {
	case mask&unix.IN_OPEN != 0:
		f.opened = true
	case mask&unix.IN_MODIFY != 0:
		f.written, f.closedAfterWrite = true, false
		f.writtenAfterOpen = f.writtenAfterOpen || f.opened
	case mask&unix.IN_CLOSE_WRITE != 0:
		f.closedAfterWrite = true
	case mask&unix.IN_CLOSE_NOWRITE != 0:
		f.wasRead = true
	}
}

// hasNews reports whether a look may find anything.
func (e *events) hasNews() bool {
	if e == nil {
		return true
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drain()
	return e.news
}
