//go:build e2e || bench

package corpus

// Sound returns the sound releases that need no systemd. Those of two deployments come first, as they take longest.
func Sound() []Release {
	return []Release{
		{Name: "the same id again", Stack: "api", After: &Release{Name: "plain"}, ID: "2"},
		{Name: "a rollback from a bad release", Stack: "shop", After: new(onePathFails()), ID: "1", Restart: "stack switch shop 1; stack restart shop shop-packer"},
		{Name: "plain", Stack: "shop"},
		{Name: "plain", Stack: "api"},
		{Name: "plain", Stack: "mailer"},
		{Name: "a 20 s warm-up", Stack: "api", Append: api("warm-up")},
		{Name: "a 20 s warm-up", Stack: "shop", Append: files{"shop.py": "time.sleep(20)"}},
		{Name: "more workers", Stack: "shop", Append: files{"gunicorn.conf.py": "workers = 5"}},
		{Name: "workers recycled", Stack: "shop", Append: files{"gunicorn.conf.py": "max_requests = 80\nmax_requests_jitter = 20"}},
		{Name: "a larger cache", Stack: "api", Append: api("large-cache")},
		{Name: "a cache that fills for 40 s", Stack: "api", Append: api("filling-cache")},
		reload(),
		{Name: "no traffic", Stack: "shop", Quiet: true},
		{Name: "no traffic", Stack: "mailer", Quiet: true},
		{Name: "four times the traffic", Stack: "shop", Restart: "stack restart shop shop-packer; stack rate shop 40"},
		{Name: "a fifth of the traffic", Stack: "mailer", Restart: "stack restart mailer; stack rate mailer 0.6"},
		{Name: "new notices and warnings", Stack: "api", Append: api("notices")},
		rewordedMailer(),
		{Name: "fewer errors", Stack: "api", Append: api("fewer-errors")},
		{Name: "the old release complains as it stops", Stack: "shop", Old: files{"gunicorn.conf.py": `
def worker_exit(server, worker):
    for i in range(20):
        server.log.error("connection %d was still in use at exit", i)
    raise RuntimeError("the pool is already closed")`}},
	}
}

// Servers returns restarts of real servers under load.
func Servers() (all []Release) {
	for _, server := range []string{"nginx", "postgres", "mariadbd", "redis-server", "haproxy"} {
		all = append(all, Release{Name: "a restart under load", Stack: server})
	}
	return all
}

func reload() Release {
	return Release{Name: "a reload", Stack: "shop", Restart: "stack reload shop; stack restart shop-packer"}
}

func rewordedMailer() Release {
	return Release{Name: "new notices and warnings", Stack: "mailer", Append: files{"jobs.py": `
def each_job(job):
    log.info("took job %d from the queue", job)
    log.warning("the template plain.txt is deprecated")`}}
}

// Rounds returns the releases for [WithSystemd]. One that harms the host has a round to
// itself, or the others would rightly fail too, and the next one mends what it did.
func Rounds() [][]Release {
	forMemory := Release{Name: "a worker is killed for memory", Stack: "shop", Stopped: `crashes: .*memory`, Append: files{"shop.py": `
def each_request(path):
    if path == "/order" and random.random() < 0.3:
        b"x" * 200_000_000`}}
	return [][]Release{
		{{Name: "plain", Stack: "shop"}, {Name: "new notices and warnings", Stack: "api", Append: api("notices")}, rewordedMailer()},
		{forMemory, notRestarted("api"), workerHangs()},
		{tracebackWith200(), Gross(), jobsRaise()},
		{
			{Name: "a rollback from a bad release", Stack: "shop", ID: "2", Restart: "stack switch shop 2; stack restart shop shop-packer"},
			{Name: "fewer errors", Stack: "api", Append: api("fewer-errors")},
		},
		{{Name: "a timer's job fails", Stack: "shop", Append: files{"report.sh": "exit 3"}, Stopped: `shop-report`}},
		{{Name: "a neighbour stopped", Stack: "mailer", Stopped: `host: .*sessions`,
			Restart: "stack switch shop 2; systemctl start shop-report; stack restart mailer; stack stop sessions"}},
		{{Name: "the unit disabled", Stack: "api", Stopped: `boot|enabled`,
			Restart: "stack start sessions; stack restart api; systemctl disable --no-reload api"}},
	}
}
