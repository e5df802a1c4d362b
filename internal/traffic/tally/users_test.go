package tally

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestAResetMakesNoUsersOfReadydsRequests(t *testing.T) {
	var u Users
	health, left := Target{Path: "/healthz"}, 0.0
	for second := range 60 {
		more := Requests{Unknown: 10}
		if second == 30 {
			more = Requests{Gap: true}
		}
		left = u.Note(time.Unix(int64(second), 0), more, map[Target]float64{health: float64(10 * second)}, false)
	}
	if left > 10 { // the first reading has nothing to be set against
		t.Errorf("%v samples are left, with no user", left)
	}
}

// Rates are a second. readyd asks for its health page twice a second before the trial, and every third second in it.
func TestOnlyUsersAreSamplesOfABareCount(t *testing.T) {
	health, metrics := Target{Path: "/healthz"}, Target{Path: "/metrics"}
	for name, c := range map[string]struct {
		countsHealth, countsScrapes bool
		balancer, users             float64
		least                       float64 // of the samples that are left, as a share of the users' requests
	}{
		"no users, all counted":                    {true, true, 0, 0, 0},
		"no users, health counted":                 {true, false, 0, 0, 0},
		"only a slow balancer":                     {false, false, 0.2, 0, 0},
		"a balancer, all counted":                  {true, true, 1, 0, 0},
		"a balancer, and health counted":           {true, false, 1, 0, 0},
		"a balancer that looks like readyd":        {false, false, 2, 0, 0},
		"a balancer that is faster than readyd":    {false, false, 4, 0, 0},
		"few users, none counted":                  {false, false, 0, 0.5, 0.95},
		"few users, all counted":                   {true, true, 0, 1, 0.95},
		"few users and a balancer, all counted":    {true, true, 0.5, 1, 0.4},
		"many users and a balancer, none of ours":  {false, false, 1, 50, 0.9},
		"many users and a balancer, all are there": {true, true, 1, 50, 0.9},
	} {
		var u Users
		dice, made, now := rand.New(rand.NewPCG(1, 1)), map[Target]float64{health: 40, metrics: 7}, time.Unix(0, 0)
		checks, users, left := 0.0, 0.0, 0.0
		second := func(healths, scrapes float64, outOfPool bool) {
			var more Requests
			made[health], made[metrics], checks = made[health]+healths, made[metrics]+scrapes, checks+c.balancer
			if c.countsHealth {
				more.Unknown += healths
			}
			if c.countsScrapes {
				more.Unknown += scrapes
			}
			for ; checks >= 1; checks-- {
				more.Unknown++
			}
			if !outOfPool {
				n := float64(int(c.users + dice.Float64()))
				more.Unknown, users = more.Unknown+n, users+n
			}
			now = now.Add(time.Second)
			left = u.Note(now, more, made, outOfPool)
		}
		for _, outOfPool := range []bool{true, false} {
			u.StartSpan()
			u.Note(now, Requests{}, made, outOfPool)
			second(1, 9, outOfPool) // the first answer is confirmed
			for i := range map[bool]int{true: 9, false: 3600}[outOfPool] {
				if outOfPool {
					second(2, 1, true)
				} else {
					second(float64(i%3/2), 1, false)
				}
			}
		}
		if left < c.least*users || left > users+5 {
			t.Errorf("%s: %v samples are left, for %v requests of users", name, left, users)
		}
	}
}
