package probe

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/readiness"
)

func TestProcessesThatOnlyShareAName(t *testing.T) {
	name := uniqueName(8)
	program := copyOfShell(t, name)
	start := func(app string) *exec.Cmd { return startShell(t, exec.Command(program, "-c", idleLine, app)) }
	named := keyIs("name", name)

	neighbour := start("blog")
	shop := start("shop")
	newSubject(t, processType, named).gives(t, readiness.Unknown, "belong to 2 different services")
	newSubject(t, processType, named, "negate = true").gives(t, readiness.Fail, "negate")
	newSubject(t, processType, named, "cmdline = 'shop$'").passes(t)
	newSubject(t, processType, named, "min = 2").passes(t)
	endProcess(neighbour)

	// A command of the same program comes and goes, and the service is restarted with other arguments.
	s := newSubject(t, processType, named, "current = true")
	first := s.passes(t).Instance
	command := start("migrate")
	if s.passes(t).Instance != first {
		t.Error("a command was taken for a restart")
	}
	endProcess(command)
	endProcess(shop)
	start("shop-2")
	s.passes(t)
}

func TestANamesakeDoesNotStandInForADeadService(t *testing.T) {
	name := uniqueName(8)
	start := func(script string) *exec.Cmd {
		file := saveFile(t, filepath.Join(t.TempDir(), script), "printf "+name+" >/proc/$$/comm;"+idleLine)
		return startShell(t, exec.Command("sh", file))
	}
	shop := start("shop")
	s := newSubject(t, processType, keyIs("name", name))
	s.passes(t)
	start("backup")
	s.passes(t)
	newSubject(t, processType, keyIs("name", name), "min = 2").gives(t, readiness.Unknown, "different services")
	endProcess(shop)
	for range 2 {
		s.gives(t, readiness.Fail, "only shares its name")
	}
	start("shop")
	s.passes(t)
}

func TestAnOrphanOfTheSameNameKeepsThePort(t *testing.T) {
	l := listenOn(t, "tcp", "127.0.0.1:0").(*net.TCPListener)
	socket, err := l.File()
	succeeds(t, err)
	defer socket.Close()
	name := uniqueName(8)
	program := copyOfShell(t, name)
	start := func(held ...*os.File) {
		cmd := exec.Command(program, "-c", idleLine)
		cmd.ExtraFiles = held
		startShell(t, cmd)
	}
	s := newSubject(t, processType, keyIs("name", name), keyIs("listens", l.Addr().String()))
	start(socket)
	start(socket)
	s.passes(t)
	start()
	s.gives(t, readiness.Unknown, "matches too, and does not hold")
}

func TestAViewerOfAServiceIsNotTheService(t *testing.T) {
	word := uniqueName(12)
	startShell(t, exec.Command(copyOfShell(t, "less"), "-c", idleLine, "/srv/"+word))
	seesItIsNot.with(t, "no process", processType, keyIs("cmdline", "[ /]"+word))
	seesIt.with(t, "", processType, keyIs("cmdline", "(?s)less .*"+word))
	seesIt.with(t, "", processType, keyIs("cmdline", word), "name = 'less'")
}

func TestWorkersDoNotStandInForADeadMaster(t *testing.T) {
	name := uniqueName(8)
	input, keepOpen, err := os.Pipe()
	succeeds(t, err)
	defer input.Close()
	defer keepOpen.Close()
	master := exec.Command(copyOfShell(t, name), "-c", "(read line <&3) & (read line <&3) & "+idleLine)
	master.ExtraFiles = []*os.File{input}
	startShell(t, master)
	s := newSubject(t, processType, keyIs("name", name))
	s.passes(t)
	endProcess(master)
	s.gives(t, readiness.Fail, "a worker whose master has died")
	s.in.Deployment = "the next"
	s.gives(t, readiness.Fail, "a worker whose master has died")
}
