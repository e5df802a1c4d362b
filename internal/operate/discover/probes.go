package discover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/readyd/readyd/internal/host/procfs"
	"github.com/readyd/readyd/internal/host/sockets"
	"github.com/readyd/readyd/internal/host/systemd"
)

// probes returns a role's probes, first the one that shows that the service runs.
func (w *writer) probes(ctx context.Context, s Service, server server) []table {
	listeners, _ := s.lasting()
	all := append([]table{s.alive()}, s.fresh(server)...)
	all = append(all, w.protocol(ctx, s, server, only(listeners, sockets.TCP, sockets.Unix))...)
	for _, worker := range s.workers {
		all = append(all, worker.asWorker())
	}
	return append(all, s.comparison())
}

func (s Service) alive() table {
	t := table{name: "process", about: "It runs.", keys: s.subject()}
	if s.Unit != "" {
		t.name, t.keys = "unit", append(t.keys, key{name: "timeout", value: "15s", about: "systemd is silent during a daemon-reload"},
			key{name: "retry", value: "1s", about: "systemd tells of a change by itself"})
	}
	listeners, random := s.lasting()
	var listens []string
	for _, l := range listeners {
		listens = append(listens, s.endpoint(l).String())
	}
	if len(listens) > 0 {
		t.keys = append(t.keys, extra("listens", listens, "it holds these, and nothing else does"))
	}
	if len(random) > 0 {
		t.about += fmt.Sprintf(" It also listens on %v, which the kernel may have picked at random.", random)
	}
	return t
}

// fresh returns the probes that show that a change took effect.
func (s Service) fresh(server server) []table {
	t := table{
		name: "release",
		about: "The change took effect. This gates a deploy or a boot and then rests, so that " +
			"an update to a library does not take a whole pool out of service.",
		keys: append(s.subject(), set("phase", "start")),
	}
	if s.Main.PID != 0 {
		t.keys = append(t.keys, extra("current", true, "it runs the program and libraries that are on disk"))
	}
	t.keys = append(t.keys, s.newerThan(server)...)
	if server.reloads != nil {
		t.keys = append(t.keys, extra("reloaded", server.reloads(s.Main), "the last reload was not refused"))
	}
	enabled := extra("enabled", true, "it starts at boot")
	if s.Unit != "" {
		t.keys = append(t.keys, enabled)
	}
	t.keys = append(t.keys, key{name: "timeout", value: "30s", about: "these read many files"}, set("retry", "1s"))
	if script := "/etc/init.d/" + s.Main.program(); s.Unit == "" && !systemd.Booted() && isFile(script) {
		return []table{t, {name: "boot", about: "Its init script agrees.", keys: []key{
			set("type", "service"), set("name", s.Main.program()), set("phase", "start"), enabled,
		}}}
	}
	return []table{t}
}

func (s Service) newerThan(server server) []key {
	files := slices.Clone(s.app.code)
	if !server.isStock() && (s.app.loadedByWorkers || !s.mayReload()) {
		files = append(files, s.app.settings...)
	}
	if len(files) == 0 {
		return nil
	}
	k := extra("newer_than", files, "it has restarted since these changed")
	if s.app.loadedByWorkers {
		k.with = &key{name: "loaded_by", value: "workers", about: "or reloaded"}
	}
	return []key{k}
}

// mayReload reports whether the service may take up new settings with no new process.
func (s Service) mayReload() bool {
	if s.Unit != "" {
		return s.settings.reloads
	}
	return procfs.CatchesHangup(s.Main.PID)
}

// asWorker returns the probe of s in its server's role. The comparison tells whether it was restarted.
func (s Service) asWorker() table {
	t := table{
		name:  RoleName(s.Name),
		about: "This worker belongs with it. It gates a deploy or a boot, and is compared too.",
		keys:  append(s.subject(), set("phase", "start")),
	}
	if len(s.app.shared) > 0 {
		t.keys = append(t.keys, extra("newer_than", s.app.shared, "it has restarted since these changed"))
	}
	t.keys = append(t.keys, set("timeout", "30s"), set("retry", "1s"))
	return t
}

func (s Service) comparison() table {
	t := table{
		name: "compare", untried: true, keys: []key{set("type", "compare")},
		about: "Nothing got worse than in the release before: restart, listeners, crashes, errors, requests, work, growth, cpu and host.",
	}
	units := slices.Clone(s.timers)
	var programs []string
	for _, proxy := range s.proxies {
		if proxy.Unit != "" {
			units = append(units, strings.TrimSuffix(proxy.Unit, ".service"))
		} else if !slices.Contains(programs, proxy.Main.program()) {
			programs = append(programs, proxy.Main.program())
		}
	}
	if len(units) > 0 {
		t.keys = append(t.keys, key{name: "services", value: units, about: "its timers, and any proxy in front"})
	}
	if len(programs) > 0 {
		t.keys = append(t.keys, key{name: "processes", value: programs, about: "the proxy in front, for its log"})
	}
	return t
}
