package verdict

import (
	"testing"
	"time"
)

func playAll(t *testing.T, p Policy, scripts map[string]string) {
	t.Helper()
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			b := newBench(p)
			if p.Trial > 0 {
				b.onTrial = &Track{Expires: Never}
			}
			b.play(t, script)
		})
	}
}

func TestRelapse(t *testing.T) {
	playAll(t, testPolicy, map[string]string{
		"six times the streak":            "begin pass 1 fail 2 pass 7.9 pass =settling 8 pass =ready",
		"the longest streak counts":       "begin pass 1 fail pass 1.1 fail 2 pass 7.9 pass =settling 8 pass =ready",
		"a short streak leaves settle":    "begin pass 0.3 fail 1 pass 3 pass =ready",
		"a restart is a relapse":          "begin pass:a 1 pass:b 6.9 pass:b =settling 7 pass:b =ready",
		"begin forgets it":                "begin pass 1 fail begin pass 3 pass =ready",
		"ready forgets it":                "begin pass 1 fail pass 7 pass =ready 8 fail pass 10 pass =ready",
		"a reboot does not":               "begin pass 1 fail reboot pass 6 pass =settling 7 pass =ready",
		"nor does a hold":                 "begin pass 1 fail hold release pass 6 pass =settling 7 pass =ready",
		"blindness is no relapse":         "begin pass 1 blind pass 3 pass =ready",
		"a required role's dip is none":   "begin pass 1 dep-waiting fail dep-ready pass 3 pass =ready",
		"it also holds within a recovery": "pass 2 pass =ready 3 fail pass 4 fail pass 9 pass =settling 10 pass =ready",
	})
}

func TestBlip(t *testing.T) {
	p := testPolicy
	p.Settle, p.FlapLimit = 7*time.Second, 0
	const ready = "pass:a 7 pass:a =ready "
	playAll(t, p, map[string]string{
		"two seconds":                  ready + "10 fail -serving 12 pass:a 13.9 pass:a -serving 14 pass:a =ready",
		"doubled, up to settle":        ready + "10 fail pass 12 pass =ready fail pass 15.9 pass =settling 16 pass =ready fail pass 22.9 pass =settling 23 pass =ready",
		"dips outside the window":      ready + "10 fail pass 12 pass =ready 70 fail pass 72 pass =ready",
		"a restart needs settle":       ready + "10 fail 11 pass:b 17 pass:b =settling 18 pass:b =ready",
		"so does a dip past grace":     ready + "10 fail 21 pass 27 pass =regressed 28 pass =ready",
		"and one across a new agent":   ready + "10 fail restart pass 12 pass =settling",
		"a new deployment has no blip": "begin pass 0.1 fail pass 3 pass =settling",
	})
}

func TestRequiredRoles(t *testing.T) {
	const ready = "begin pass 2 pass =ready "
	playAll(t, testPolicy, map[string]string{
		"waiting is no dip":            ready + "dep-waiting =waiting -serving 90 pass =waiting dep-ready =ready",
		"nor is a break meanwhile":     ready + "dep-waiting fail pass 4 pass fail pass 6 pass fail pass 8 pass fail pass 10 pass dep-ready =ready",
		"grace starts afterwards":      ready + "dep-waiting fail 60 fail =waiting dep-ready =dipping 69 tick =dipping 70 tick =regressed",
		"the deadline stands still":    "begin fail 10 dep-waiting 70 fail =waiting dep-ready 89 tick =waiting 90 tick =never_ready",
		"it fails when the other does": ready + "dep-waiting dep-failed =regressed dep-waiting =waiting dep-ready =ready",
		"also before it was ready":     "begin dep-failed =never_ready",
		"it serves the other's trial":  "begin dep-trial pass -serving 2 pass =waiting +serving 90 pass +serving dep-ready =ready",
		"but not while it is broken":   ready + "dep-trial +serving fail -serving",
		"it serves while one resumes":  ready + "dep-resuming =waiting +serving",
	})
}

func TestBlindness(t *testing.T) {
	const ready = "begin pass 2 pass =ready "
	playAll(t, testPolicy, map[string]string{
		"one round mends it":            ready + "5 blind =waiting +serving 20 pass =ready",
		"it is no dip":                  ready + "blind pass blind pass blind pass blind pass =ready",
		"it serves for grace":           ready + "5 blind 14.9 blind +serving 15 tick -serving =waiting",
		"so it does after a restart":    ready + "stop -serving 60 restart +serving 70 tick -serving",
		"but not if it was not ready":   "begin pass 1 blind -serving restart -serving",
		"still blind at deadline":       ready + "5 blind 34 blind =waiting 35 tick =waiting -serving 36 pass =settling 38 pass =ready",
		"at a deployment's deadline":    "begin 20 blind 30 tick =waiting 99 blind =waiting fail =never_ready",
		"a long pause is not a failure": ready + "5000 tick =waiting pass =ready",
		"a failure after it is a dip":   ready + "5 blind fail =dipping -serving",
		"a restart behind it is a dip":  "pass:a 2 pass:a 5 blind pass:b =settling -serving",
	})
}

func TestLatch(t *testing.T) {
	p := testPolicy
	p.Latch = true
	const failed = "begin fail 30 tick =never_ready "
	playAll(t, p, map[string]string{
		"only begin lifts it":             failed + "pass 90 pass edit restart reboot hold release pass 99 pass =never_ready -serving begin pass 101 pass =ready",
		"a failure after a boot recovers": "begin reboot fail 30 tick =never_ready pass 32 pass =ready",
		"but not after the next begin":    "reboot " + failed + "pass 32 pass =never_ready",
		"blindness sets none":             "begin 20 blind 30 tick =waiting pass 32 pass =ready",
		"a certain failure comes at once": "begin pass 1 final =never_ready pass 99 pass =never_ready",
		"but once ready it is a dip":      "begin pass 2 pass final =dipping pass 4 pass =ready",
		"and under a hold it waits":       "hold begin final =held release pass 2 pass =ready",
		"regressed is not latched":        "begin pass 2 pass fail 12 tick =regressed pass 14 pass =ready",
		"nor is a role with no begin":     "fail 30 tick =never_ready pass 32 pass =ready",
	})
}

func TestTrial(t *testing.T) {
	p := testPolicy
	p.Trial = 20 * time.Second
	const onTrial = "begin pass -serving 2 pass =trial +serving "
	const passed = onTrial + "22 pass trial:pass =ready "
	playAll(t, p, map[string]string{
		"all probes must pass at its end":   onTrial + "21.9 pass trial:pass =trial 22 pass =trial trial:pass =ready",
		"time alone passes nothing":         onTrial + "3 trial:pass 40 tick =trial",
		"there is none before a begin":      "pass 2 pass =ready",
		"a failed probe is final":           onTrial + "3 trial:fail =never_ready -serving 40 pass reboot pass 99 pass =never_ready begin pass 101 pass =trial",
		"samples may come late":             onTrial + "22 pass trial:early 49 pass trial:early =trial trial:pass =ready",
		"or after deadline and trial":       onTrial + "50 pass trial:early =trial +serving 140 pass trial:early =trial trial:pass =ready",
		"a probe that cannot tell runs out": onTrial + "50 pass trial:unknown =never_ready",
		"but not for a wait for traffic":    onTrial + "90 pass trial:early 91 trial:unknown =trial 120 pass trial:unknown =never_ready",
		"one that cannot look does not":     onTrial + "90 pass trial:blind =trial",
		"a begin may ask for none":          "begin-untried pass 2 pass =ready begin pass 4 pass =trial",
		"or for a longer one":               "begin-long pass 2 pass 61 pass trial:pass =trial 62 pass trial:pass =ready",
		"a break starts it over":            onTrial + "10 fail =waiting -serving pass 21 pass =settling 22 pass =trial 41 pass trial:pass =trial 42 pass trial:pass =ready",
		"a break past its time is final":    onTrial + "49 pass 50 fail =never_ready pass 99 pass =never_ready",
		"an unknown result restarts it":     onTrial + "10 trial:unknown 29 pass trial:pass =trial 30 pass trial:pass =ready",
		"so does a blind one":               onTrial + "10 trial:blind 29 pass trial:pass =trial 30 pass trial:pass =ready",
		"a new agent repeats it":            onTrial + "21 restart -serving pass =trial 40 pass trial:pass =trial 41 pass trial:pass =ready",
		"so does a reboot":                  onTrial + "21 reboot pass 23 pass =trial",
		"and a hold":                        onTrial + "21 hold -serving release pass 23 pass =trial",
		"once passed it is not repeated":    passed + "reboot pass 24 pass =ready hold release pass 26 pass =ready",
		"the next deployment has its own":   passed + "begin pass 24 pass =trial",
		"a late repair still has it":        "begin fail 60 tick =never_ready pass 62 pass =trial 82 pass trial:pass =ready",
		"it needs the required roles":       onTrial + "dep-waiting =waiting -serving 10 dep-trial =trial 30 pass trial:pass =trial dep-ready =ready",
	})
}
