package heat

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestThePackagedHookAlwaysGivesAStatusCode(t *testing.T) {
	for readyd, want := range map[string]int{
		`echo '{"deploy_status_code": 0}'`:         0,
		`echo '{"deploy_status_code": 1}'; exit 1`: 1,
		`kill -KILL $$`:                    4,
		`kill -TERM $PPID $$`:              4,
		`echo usage >&2; exit 2`:           4,
		`exit 0`:                           4,
		`echo '{}'`:                        4,
		`echo '{"deploy_status_code": 0,'`: 4,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "readyd"), []byte("#!/bin/sh\n"+readyd), 0o700); err != nil {
			t.Fatal(err)
		}
		hook := exec.CommandContext(t.Context(), "/bin/sh", "../../../packaging/heat/readyd")
		hook.Env = []string{"PATH=" + dir}
		output, _ := hook.Output()
		answer := struct {
			Code int `json:"deploy_status_code"`
		}{Code: -1}
		if err := json.Unmarshal(output, &answer); err != nil || answer.Code != want || hook.ProcessState.ExitCode() != want {
			t.Errorf("%s: %s, with the answer %q; want %d", readyd, hook.ProcessState, output, want)
		}
	}
}
