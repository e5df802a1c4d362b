//go:build e2e

package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestProgramsFromTheDocsStillBuild(t *testing.T) {
	t.Parallel()
	const dir = "../../testdata/release/programs"
	programs, err := os.ReadDir(dir)
	must(t, err)
	if len(programs) == 0 {
		t.Fatal("there are no programs")
	}
	vet := []string{"go", "vet"}
	for _, program := range programs {
		vet = append(vet, filepath.Join(dir, program.Name()))
	}
	lab.Host().Run(t, vet...).Expect(t, 0)
}
