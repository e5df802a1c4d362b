package report_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/readyd/readyd/internal/daemon/publish"
	"github.com/readyd/readyd/internal/testkit/reporttest"
	"github.com/readyd/readyd/readiness"
)

func TestForemanMendsWhatAnOldFormPutsBack(t *testing.T) {
	for name, prepare := range map[string]func(*foremanState){"reading": func(*foremanState) {}, "blind": without("view_params")} {
		t.Run(name, func(t *testing.T) {
			f := reporttest.NewForeman()
			f.With(prepare)
			r, n := parametersReceiver(t, f), reporttest.NewNode(t)
			n.Set("db", readiness.Ready)
			n.Configure(t, "[report.r]\nrecheck = '20ms'\n"+r.Keys)
			r.Await(t, "db", readiness.Ready, "")
			save := f.OpenForm(42)
			n.Set("db", readiness.Failed)
			r.Await(t, "db", readiness.Failed, readiness.Regressed)
			save()
			r.Await(t, "db", readiness.Failed, readiness.Regressed)
		})
	}
}

func TestAForemanRecheckIsOneReadUnlessSomethingDiffers(t *testing.T) {
	f := reporttest.NewForeman()
	s := newSender(t, parametersReceiver(t, f).Keys)
	if d := s.Sender.(publish.Rechecker).Recheck(); d >= time.Minute {
		t.Errorf("it looks every %s", d)
	}
	sweep := func(want string) {
		t.Helper()
		swept, err := s.Sender.(publish.Sweeper).Sweep(t.Context(), func(string) bool { return true })
		if err != nil || strings.Join(swept, " ") != want {
			t.Errorf("it mended %v, want %q: %v", swept, want, err)
		}
	}
	for i := range 30 { // more than a page
		must(t, s.send(readiness.Pending, fmt.Sprint("r", i)))
	}
	save := f.OpenForm(42)
	must(t, s.send(readiness.Ready, "r9"))
	want, before := f.Host(42).Parameters, len(requests(f))
	sweep("")
	if len(requests(f)) != before+1 {
		t.Errorf("the requests were %q", requests(f)[before:])
	}
	save()
	f.With(func(s *foremanState) { delete(s.Hosts[42].Parameters, "signed_readyd_r1") })
	sweep("r1 r9")
	if !maps.Equal(f.Host(42).Parameters, want) {
		t.Errorf("the parameters are %v", f.Host(42).Parameters)
	}
}

func TestForemanClearsWhatAClonedHostWasBornWith(t *testing.T) {
	f := reporttest.NewForeman()
	r := parametersReceiver(t, f)
	original := newSender(t, r.Keys+"\nhost = 'bystander.example.com'")
	must(t, original.send(readiness.Ready, "db"))
	must(t, original.send(readiness.Ready, "web"))
	f.With(func(s *foremanState) { s.Hosts[42].Parameters = maps.Clone(s.Hosts[10].Parameters) })
	n := reporttest.NewNode(t)
	n.Set("db", readiness.Pending)
	n.Configure(t, "[report.r]\n"+r.Keys)
	reporttest.Eventually(t, func() error {
		if p := f.Host(42).Parameters; p["readyd_db"] != "pending:v1" || p["readyd_web"] != "pending:v1" {
			return fmt.Errorf("the parameters are %v", p)
		}
		return nil
	})
}
