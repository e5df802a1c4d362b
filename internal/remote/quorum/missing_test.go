package quorum

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/readyd/readyd/readiness"
)

// absenceIsAnAnswer lists the fields that a server leaves out to say something, and so the only
// ones whose loss may change a result to anything but unknown.
func absenceIsAnAnswer() map[string]string {
	return map[string]string{
		"etcd isLearner":                 "the gateway leaves out what is false",
		"etcd leader":                    "and what is 0",
		"etcd etcd_network_active_peers": "a peer that never connected has no series",
		"patroni replication_state":      "a replica that follows nothing has none",
		"rabbitmq being_drained":         "a version without it closes the port in maintenance mode",
		"zookeeper group.1":              "an ensemble need not have groups",
	}
}

// TestAMissingFieldIsUnknown drops each field of each reply in turn, wherever it occurs. The
// probe must then give the same result, or unknown.
func TestAMissingFieldIsUnknown(t *testing.T) {
	excused, used, tried := absenceIsAnAnswer(), map[string]bool{}, map[string]int{}
	for _, c := range recordedCases() {
		system, whole := filepath.Dir(c.file), c.recording(t)
		probe := cluster(t, system, c.keys)
		before := whole.playTo(probe)
		for request, original := range whole {
			for field, body := range withoutEachField(original.body) {
				less := maps.Clone(whole)
				less[request] = reply{original.status, body, original.time}
				after := less.playTo(probe)
				tried[system]++
				switch name := system + " " + field; {
				case after.Outcome == before.Outcome, after.Outcome == readiness.Unknown:
				case excused[name] != "":
					used[name] = true
				case after.Outcome == readiness.Pass && c.edit[0] != "" && askedTwice(field):
				case after.Outcome == readiness.Fail && field == "version" && system == "patroni": // it is judged as a new one
				default:
					t.Errorf("%s %q without %s: %s became %s %s", c.file, c.edit, field, before.Outcome, after.Outcome, after.Cause)
				}
			}
		}
	}
	for system := range systems() {
		if tried[system] == 0 {
			t.Errorf("no field of %s was dropped", system)
		}
	}
	for name := range excused {
		if !used[name] {
			t.Errorf("%s needs no excuse", name)
		}
	}
}

// askedTwice names what another request tells too, which an edit of one reply leaves healthy.
func askedTwice(field string) bool { return field == "disk_free_alarm" }

// withoutEachField returns the reply without each of its fields: JSON members, the pairs
// of a Redis record, XML attributes, or lines.
func withoutEachField(body string) map[string]string {
	all := map[string]string{}
	var document any
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	switch {
	case strings.ContainsAny(body[:min(len(body), 1)], "{[") && decoder.Decode(&document) == nil:
		for _, m := range regexp.MustCompile(`"([\w-]+)"[:,]`).FindAllStringSubmatch(body, -1) {
			less, _ := json.Marshal(withoutMember(document, m[1]))
			all[m[1]] = string(less)
		}
	case strings.HasPrefix(body, "<"):
		for _, m := range regexp.MustCompile(` ([\w-]+)="`).FindAllStringSubmatch(body, -1) {
			all[m[1]] = regexp.MustCompile(` `+m[1]+`="[^"]*"`).ReplaceAllString(body, "")
		}
	default:
		lines := strings.Split(body, "\n")
		names := make([]string, len(lines))
		for i, line := range lines {
			names[i] = line[:strings.IndexAny(line+":", "\t:={")]
		}
		for _, name := range names {
			var less strings.Builder
			for i, line := range lines {
				if names[i] != name {
					less.WriteString(line + "\n")
				}
			}
			all[name] = less.String()
		}
	}
	return all
}

func withoutMember(value any, name string) any {
	switch value := value.(type) {
	case map[string]any:
		less := map[string]any{}
		for key, member := range value {
			if key != name {
				less[key] = withoutMember(member, name)
			}
		}
		return less
	case []any:
		if i := slices.Index(value, any(name)); i >= 0 && i%2 == 0 && len(value)%2 == 0 {
			return slices.Concat(value[:i], value[i+2:])
		}
		less := []any{}
		for _, item := range value {
			less = append(less, withoutMember(item, name))
		}
		return less
	}
	return value
}
