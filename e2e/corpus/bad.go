//go:build e2e || bench

package corpus

type files = map[string]string

func api(changes string) files { return files{"changes": changes} }

// Bad returns the bad releases that need no systemd.
func Bad() []Release {
	return []Release{
		notRestarted("shop"),
		notRestarted("api"),
		{Name: "a worker forgotten", Stack: "shop", Restart: "stack restart shop", Stopped: `packer`},
		onePathFails(),
		{Name: "one path answers 500", Stack: "api", Append: api("carts-fail"), Stopped: `requests: .*failed|errors: .*new kind`},
		Gross(),
		{Name: "every request is refused", Stack: "api", Append: api("unauthorized"), Stopped: `requests: .*refused`},
		{Name: "static files 403", Stack: "shop", Build: "chmod 700 static", Stopped: `requests: .*refused|errors: nginx.*new kind`},
		tracebackWith200(),
		segfaults(),
		{Name: "bound to loopback", Stack: "api", Append: api("loopback"), Stopped: `0\.0\.0\.0:8080|\[::\]:8080`},
		{Name: "a neighbour stopped", Stack: "api", Restart: "stack restart api; stack stop sessions", Stopped: `host: .*6380`},
		workerHangs(),
		{Name: "a worker waits on the wrong queue", Stack: "mailer", Append: files{"jobs.py": `QUEUE = "mail"`}, Stopped: `work: `},
		jobsRaise(),
		{Name: "memory leaks", Stack: "api", Append: api("leak-memory"), Stopped: `growth: .*memory`},
		{Name: "memory leaks", Stack: "mailer", Stopped: `growth: .*memory`, Append: files{"jobs.py": `
seen = []
def each_job(job):
    if len(seen) < 1000:
        seen.append(b"x" * 100_000)`}},
		{Name: "descriptors leak", Stack: "api", Append: api("leak-files"), Stopped: `growth: .*open files`},
		{Name: "descriptors leak", Stack: "shop", Stopped: `growth: .*open files`, Append: files{"shop.py": `
import os
def each_request(path):
    if path == "/order":
        os.open("shop.py", os.O_RDONLY)`}},
		{Name: "threads leak", Stack: "api", Append: api("leak-threads"), Stopped: `growth: .*threads`},
		{Name: "zombies pile up", Stack: "mailer", Stopped: `growth: .*processes`, Append: files{"jobs.py": `
import os
def each_job(job):
    if job % 3 == 0:
        os.posix_spawn("/bin/true", ["true"], {})`}},
		{Name: "a CPU spin", Stack: "api", Append: api("spin"), Stopped: `cpu: `},
		{Name: "a log flood", Stack: "api", Append: api("flood"), Stopped: `growth: .*logs`},
		{Name: "one path ten times slower", Stack: "api", Append: api("slow-prices"), Stopped: `requests: .*slower`},
		{Name: "one path ten times slower", Stack: "shop", Stopped: `requests: .*slower`, Append: files{"shop.py": `
quick_search = search
def search(path):
    time.sleep(0.18)
    return quick_search(path)`}},
	}
}

// Gross returns a release that fails every request, of which there are 20 a second.
func Gross() Release {
	return Release{Name: "every request fails", Stack: "api", Append: api("no-database"), Stopped: `requests: .*failed|errors: .*new kind`}
}

func notRestarted(stack string) Release {
	return Release{Name: "code switched, nothing restarted", Stack: stack, Restart: "true", Stopped: `restart|started before|old release`}
}

func onePathFails() Release {
	return Release{Name: "one path answers 500", Stack: "shop", Stopped: `requests: .*failed|errors: .*new kind`, Append: files{"shop.py": `
def order(path):
    return {}["basket"]`}}
}

func tracebackWith200() Release {
	return Release{Name: "a traceback with each 200", Stack: "shop", Stopped: `errors: .*new kind`, Append: files{"shop.py": `
import traceback
def each_request(path):
    try:
        None.record(path)
    except AttributeError:
        traceback.print_exc()`}}
}

func segfaults() Release {
	return Release{Name: "workers segfault", Stack: "shop", Stopped: `crashes: .*died`, Append: files{"shop.py": `
import ctypes
def each_request(path):
    if path.startswith("/item/") and path.endswith("7"):
        ctypes.string_at(0)`}}
}

func workerHangs() Release {
	return Release{Name: "a worker stops working", Stack: "mailer", Stopped: `work: `, Append: files{"jobs.py": `
import threading
slots = threading.Semaphore(10)
def each_job(job):
    slots.acquire()`}}
}

func jobsRaise() Release {
	return Release{Name: "half of the jobs raise", Stack: "mailer", Stopped: `errors: .*new kind`, Append: files{"jobs.py": `
def each_job(job):
    if job % 2:
        b"\xe9".decode()`}}
}
