package schedule

import "testing"

func TestLimitsLeaveAReserve(t *testing.T) {
	for _, files := range []int{0, 200, 512, 1 << 19} {
		for _, tasks := range []int{0, 60, 100, 4915, 1 << 30} {
			l := fit(files, tasks)
			if min(l.Connections, l.Scripts, l.Local) < 1 {
				t.Errorf("%d files and %d tasks let nothing run: %+v", files, tasks, l)
			}
			usedFiles, usedTasks := (l.Connections+l.Local)*filesPerRun+l.Scripts*filesPerScript, l.Scripts*tasksPerScript+l.Local
			if files > 0 && usedFiles > files-reservedFiles || tasks > 0 && usedTasks > tasks-reservedTasks {
				t.Errorf("%+v takes %d of %d files and %d of %d tasks", l, usedFiles, files, usedTasks, tasks)
			}
		}
	}
}
