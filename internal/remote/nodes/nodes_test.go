package nodes

import (
	"slices"
	"strings"
	"testing"
)

func parse(content string) ([]string, error) {
	var l List
	err := l.Read("nodes.txt", strings.NewReader(content))
	return l.Addresses, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{"db1", "[::1]:99", "fd00::2", "https://db3/x"}
	plain := strings.Join(want, "\n")
	for name, content := range map[string]string{
		"no last line end": plain,
		"BOM and CRLF":     "\uFEFF" + strings.Join(want, "\r\n") + "\r\n",
		"lone CR":          strings.Join(want, "\r"),
		"mixed line ends":  "db1 # a\r[::1]:99 # b\rfd00::2\r\nhttps://db3/x\n",
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"comments":         "# caf\xe9\n\n  db1\t# the first\n\u00a0[::1]:99 \n#db2\nfd00::2#x\nhttps://db3/x\n\n",
		"joined with cat":  "\uFEFFdb1\n[::1]:99\r\n\uFEFFfd00::2\nhttps://db3/x\n",
		"a column of CSV":  "\"db1\",\n,\n'[::1]:99';\nfd00::2,,\nhttps://db3/x\n",
	} {
		if got, err := parse(content); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	for content, words := range map[string]string{
		"":                         "nodes.txt lists no nodes",
		"# db1\n\n":                "nodes.txt lists no nodes",
		"db1\ndb2\nDB1:7323\n":     "nodes.txt:3: DB1:7323 is listed twice (also by nodes.txt:1)",
		"db1 db2\n":                "nodes.txt:1: there is more than an address",
		"[web]\ndb1\ndb2:x\n":      "a URL\nnodes.txt:3: ",
		"d\x00b\x001\x00":          "UTF-8",
		strings.Repeat("?\n", 500): "nodes.txt:11: and more",
	} {
		if _, err := parse(content); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30q: got %v, want %q", content, err, words)
		}
	}
}

func TestNamedEntries(t *testing.T) {
	got, err := parse("db1 = 10.0.0.1 # moved\n\"db2=[::1]:99\"\n")
	if err != nil || !slices.Equal(WithoutNames(got), []string{"10.0.0.1", "[::1]:99"}) {
		t.Fatalf("got %q, %v", got, err)
	}
	if !Means("DB1", got[0]) || !Means("10.0.0.1:7323", got[0]) || Means("db2", got[0]) {
		t.Error("an entry is known by its name or its address, and by nothing else")
	}
}

func TestSame(t *testing.T) {
	if !Same("db1", "http://DB1:7323/") || !Same("::1", "[0::1]:7323") || Same("db1", "db1:1") || Same("", "") {
		t.Error("wrong")
	}
}

func FuzzNodesFile(f *testing.F) {
	f.Add("\uFEFFdb1 # x\r\n\"[fe80::1%eth0]:99\",\r\nhttps://db3/x\n")
	f.Fuzz(func(t *testing.T, content string) {
		addresses, err := parse(content)
		if err != nil {
			return
		}
		if len(addresses) == 0 {
			t.Fatal("an empty list was accepted")
		}
		for i, address := range addresses {
			if !Same(address, address) || slices.ContainsFunc(addresses[:i], func(other string) bool { return Same(address, other) }) {
				t.Errorf("%q is invalid or a repeat", address)
			}
		}
	})
}
