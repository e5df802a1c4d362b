//go:build e2e

package salt_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/readyd/readyd/e2e/lab"
)

func randomText(r *rand.Rand) string {
	pieces := []string{
		"a", "7", "-", ".", " ", "=", "#", "[", "]", "{", ",", `"`, `"""`, "'", `\`, `\u`, "\n", "\r", "\t",
		"\x00", "\x1b", "\x7f", "\u0085", "\u2028", "\ufeff", "é", "語", "🚀",
	}
	var text string
	for range 1 + r.IntN(6) {
		text += pieces[r.IntN(len(pieces))]
	}
	return text
}

func randomTable(r *rand.Rand, depth int) object {
	table := object{}
	for range r.IntN(5) {
		table[randomText(r)] = randomValue(r, depth-1)
	}
	return table
}

func randomValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(7); {
	case kind == 0:
		return r.Int64() - r.Int64()
	case kind == 1:
		return float64(r.IntN(1000)) - 0.25
	case kind == 2:
		return r.IntN(2) == 0
	case kind == 3 && depth > 0:
		return []any{randomText(r), randomValue(r, depth-1)}
	case kind > 4 && depth > 0:
		return randomTable(r, depth)
	}
	return randomText(r)
}

// The Ansible role uses the same writer.
func TestAnyMappingReachesTheAgentsParserIntact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	tables := make([]object, 500)
	for i := range tables {
		tables[i] = randomTable(r, 4)
	}
	input, err := json.Marshal(tables)
	if err != nil {
		t.Fatal(err)
	}
	render := lab.Host().Command("python3", "-Bc", `import json, sys
from readyd_node.toml import render
json.dump([render(table) for table in json.load(sys.stdin.buffer)], sys.stdout)`)
	render.Env = append(os.Environ(), "PYTHONPATH="+lab.Root(t)+"/packaging/salt/_utils")
	render.Stdin = bytes.NewReader(input)
	var texts []string
	if err := json.Unmarshal([]byte(lab.Run(t, render).Expect(t, 0).Stdout), &texts); err != nil {
		t.Fatal(err)
	}
	for i, want := range tables {
		got := object{}
		if _, err := toml.Decode(texts[i], &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%#v was written as\n%s\nand read as %#v (%v)", want, texts[i], got, err)
		}
	}
}
