package probe

import "github.com/readyd/readyd/config"

func compareHelp() config.Help {
	return config.Help{
		About: "Nothing got worse than under the last good release, in what the role's `service` and `process` probes name. It judges in the role's `trial`.",
		Example: `services = ["nginx", "shop-report.timer"]
ignore = ["cpu"]

[role.shop]
trial = "1m"`,
		Keys: map[string]string{
			"services":  "Further units, patterns of units, and timers to compare.",
			"processes": "Further programs to compare, by name, as on a host without systemd.",
			"logs":      "Further logs, or patterns for them, that no process holds open.",
			"ignore":    "Signals that are never judged: `restart`, `listeners`, `crashes`, `errors`, `requests`, `work`, `growth`, `cpu` or `host`.",
		},
	}
}

func diskHelp() config.Help {
	return config.Help{
		About: "The file system that holds a path answers, and is mounted, writable or has room.",
		Example: `path = "/var/lib/shop"
mounted = true
min_free = "10%"`,
		Keys: map[string]string{
			"path":     "A folder or file, which must exist.",
			"mounted":  "Something must be mounted on `path` itself, with no other mount over it.",
			"writable": "The file system must be neither read-only nor full, and take a new file in `path`.",
			"min_free": "The least space that `df` calls available: a size such as `\"2GiB\"`, or a share such as `\"10%\"`, which holds for inodes too.",
		},
	}
}

func dnsHelp() config.Help {
	return config.Help{
		About: "A name has a record, and one answer is as expected.",
		Example: `server = "127.0.0.1"
name = "db.example.com"
expect = "10.0.0.12"`,
		Keys: map[string]string{
			"name":   "The name to ask for; for `PTR`, an IP address will do.",
			"record": "The type of record.",
			"server": "The server to ask, as `HOST` or `HOST:PORT`.",
			"expect": "A regexp for an answer as `dig +short` prints it; an IP address or a plain name must match whole.",
		},
		Defaults: map[string]string{
			"record": "`A` or `AAAA`",
			"server": "as programs look names up",
		},
	}
}

func execHelp() config.Help {
	return config.Help{
		About: "A command exits 0, and prints what is expected.",
		Example: `command = ["/opt/shop/bin/migrate", "--status"]
expect = '^up to date$'`,
		Keys: map[string]string{
			"command": "A program and its arguments, or text for `sh`, which stops at the first line that fails.",
			"user":    "Who runs it, as a name or `UID:GID`; the agent must be root.",
			"dir":     "The working folder.",
			"env":     "More environment variables; it inherits none of the agent's.",
			"codes":   "The exit codes that pass: `\"plain\"` for 0, `\"nagios\"` to make 3 and above unknown, or a list.",
			"expect":  "A regexp that must be found in its standard output.",
			"forbid":  "A regexp that must be found nowhere in its standard output.",
		},
		Defaults: map[string]string{
			"user":  "the agent's",
			"dir":   "`/`",
			"codes": "`\"plain\"`",
		},
	}
}

func fileHelp() config.Help {
	return config.Help{
		About: "A file, folder or link exists, with the expected attributes and content.",
		Example: `path = "/opt/shop/current"
target = "releases/${deployment}"`,
		Keys: map[string]string{
			"path":    "One exact name.",
			"kind":    "What `path` must be; only `symlink` looks at a link itself.",
			"target":  "`path` must be a symlink that leads here; a relative target starts from the link's folder.",
			"mode":    "Exactly these permissions, as octal digits in quotes.",
			"owner":   "The owner, by name or number.",
			"group":   "The group, by name or number.",
			"max_age": "It must have been modified within this time, and not over a minute in the future.",
			"sha256":  "The content's digest, as `sha256sum` prints it.",
			"expect":  "Regexps that must each be found in the file, where `^` and `$` mean any line.",
			"forbid":  "Regexps that must be found nowhere in the file.",
		},
	}
}

func grpcHelp() config.Help {
	return config.Help{
		About: "The standard health service, `grpc.health.v1.Health`, says `SERVING`.",
		Example: `address = "127.0.0.1:50051"
service = "shop.Cart"`,
		Keys: map[string]string{
			"service": "The service to ask about.",
		},
		Defaults: map[string]string{
			"service": "the whole server",
		},
	}
}

func httpHelp() config.Help {
	return config.Help{
		About: "A response has the expected status, headers and body.",
		Example: `url = "http://127.0.0.1:8080/healthz"
json = { status = "ok", version = "${deployment}" }`,
		Keys: map[string]string{
			"status":         "A code, a class, a range such as `\"200-399\"`, or a list of these.",
			"expect_headers": "Names of headers, and the regexp that each must match.",
			"expect_version": "A regexp with `${deployment}` that the body must match, once it has for a good deployment with an id of the same form.",
			"max_time":       "The longest time from connecting to the body's end; a multiple such as `\"2x\"` judges the median of 15 runs.",
		},
		Defaults: map[string]string{
			"status": "`\"2xx\"`",
		},
	}
}

func logHelp() config.Help {
	return config.Help{
		About: "A log file or a unit's journal has an expected line, and no forbidden ones.",
		Example: `unit = "shop"
expect = 'shop ${deployment} is listening'
forbid = 'ERROR|panic'`,
		Keys: map[string]string{
			"path":          "The log file, or a pattern such as `/var/log/shop/*.log`; give this or `unit`.",
			"unit":          "The systemd unit whose journal is read; systemd's own lines do not count.",
			"expect":        "A regexp that one line of this deployment must match.",
			"forbid":        "A regexp that at most `max` lines may match.",
			"max":           "A number of lines or, with `per`, a share.",
			"ignore":        "Regexps for known harmless lines, which count for neither `forbid` nor `per`.",
			"may_be_silent": "With `forbid` alone, pass although the log has no new line and the service does not have it open.",
			"per":           "A regexp; the figure is then the lines that match `forbid`, divided by those that match this.",
		},
		Defaults: map[string]string{
			"max": "0",
		},
	}
}

func markHelp() config.Help {
	return config.Help{
		About: "`readyd mark ROLE PROBE` has been called since the last `begin`.",
	}
}

func metricHelp() config.Help {
	return config.Help{
		About: "A Prometheus metric, its rate or its ratio to another is within limits.",
		Example: `url = "http://127.0.0.1:8080/metrics"
select = 'http_requests_total{code=~"5.."}'
per = "http_requests_total"
max = "1%"`,
		Keys: map[string]string{
			"url":            "A page in Prometheus's text format.",
			"select":         "A selector, as in PromQL; the figure is the sum of the series that match.",
			"per":            "Another selector, or a duration; the figure is then the increase of `select`, divided by the increase of this.",
			"min":            "The least figure that passes.",
			"max":            "The greatest figure that passes.",
			"absent_is_zero": "With `per`, count a metric that the page does not mention as 0, for one that appears only with its first event.",
		},
	}
}

func packageHelp() config.Help {
	return config.Help{
		About: "dpkg or rpm has each package fully installed, at the expected version.",
		Example: `name = ["shop", "shop-assets"]
version = "${deployment}"`,
		Keys: map[string]string{
			"name":    "Exact names; `libc6:i386` and `glibc.i686` name one architecture.",
			"version": "What each must be at, or a bound such as `\">= 1.4\"`; the epoch and the revision may be left out.",
		},
	}
}

func peersHelp() config.Help {
	return config.Help{
		About: "A role is ready on enough other nodes.",
		Example: `role = "db"
nodes = ["db1", "db2", "db3"]
count = 2
trust = "/etc/readyd/keys"`,
		Keys: map[string]string{
			"role":            "The role on the other nodes.",
			"nodes":           "Their addresses, each `HOST[:PORT]`, a URL or `NAME=ADDRESS`; this node may be among them, and does not count.",
			"nodes_file":      "A file with one such address to a line, read at each run, in place of `nodes`.",
			"count":           "How many distinct nodes must be ready.",
			"agree":           "Values, as `PROBE.VALUE`, that they must share.",
			"same_deployment": "They must be on this role's deployment id.",
			"trust":           "Files or folders of the keys and CAs whose statements to believe.",
			"insecure":        "Believe any statement, in place of `trust`.",
			"match_names":     "Count a node only under its own name.",
			"token":           "The token that their listeners ask for.",
		},
		Defaults: map[string]string{
			"count": "all the others",
		},
	}
}

func processHelp() config.Help {
	return config.Help{
		About: "Enough processes are running that match every key. Give at least one of `name`, `cmdline` and `pidfile`.",
		Example: `cmdline = '^nginx: master'
listens = [80]`,
		Keys: map[string]string{
			"name":       "The exact name, without its folder, of the program, of the script that an interpreter runs, or of the first word that `ps` shows.",
			"cmdline":    "A regexp that is searched for in the arguments, joined by spaces.",
			"pidfile":    "A file whose first line is the process id.",
			"user":       "The effective user, by name or number.",
			"containers": "Also count processes of other PID namespaces than the agent's.",
			"min":        "How many must be running.",
		},
	}
}

func quorumHelp() config.Help {
	return config.Help{
		About: "This node is a working member of a large enough cluster.",
		Example: `system = "etcd"
size = 3`,
		Keys: map[string]string{
			"system":                 "The kind of cluster.",
			"size":                   "How many members the cluster should have; more than that is no failure.",
			"min":                    "How many must live, this one included; it never overrides the system's own loss of quorum.",
			"address":                "This node's own member, never a load balancer; for etcd, RabbitMQ and Patroni it may be a URL.",
			"master":                 "The name under which Sentinel monitors the master.",
			"waive":                  "A fault that may go unchecked where the server cannot show it: `partitions` for RabbitMQ, `replication` for Patroni.",
			"allow_donor":            "Also pass as a donor or while desynced, which is safe only if the transfer method leaves the donor writable.",
			"min_weight":             "Also require this much `pc.weight` in the Primary component.",
			"allow_standby":          "Also pass on standby.",
			"allow_archive_recovery": "Also pass and count a member that is in archive recovery, even if nothing arrives.",
		},
		Defaults: map[string]string{
			"min":     "`size`/2 + 1",
			"master":  "required for Sentinel",
			"address": "127.0.0.1 and the system's port",
		},
	}
}

func redisHelp() config.Help {
	return config.Help{
		About:   "Redis or Valkey has loaded its data, a master takes writes, and a replica is in step.",
		Example: `role = "replica"`,
		Keys: map[string]string{
			"role": "The role that it must have.",
		},
		Defaults: map[string]string{
			"role":    "either",
			"address": "`127.0.0.1:6379`",
		},
	}
}

func serviceHelp() config.Help {
	return config.Help{
		About: "A systemd unit or an init script's service is up and, if asked, has taken up the change.",
		Example: `name = "nginx"
listens = [80]
reloaded = ["/etc/nginx"]`,
		Keys: map[string]string{
			"name":    "The unit or init script; `.service` is implied, and under systemd it may be a pattern such as `worker@*`.",
			"min":     "How many units must match the pattern and pass.",
			"enabled": "It must also start at boot.",
			"manager": "What runs it; `auto` is systemd if the machine booted with it and `name` is set.",
			"script":  "The init script, which is not used under systemd.",
			"pidfile": "A file that must name a live process as well; without systemd, by default the one that the script names.",
		},
		Defaults: map[string]string{
			"script": "`/etc/init.d/NAME`",
			"name":   "required without `script`",
		},
	}
}

func snapshotHelp() config.Help {
	return config.Help{
		About:   "Every service, listener and mount that was there before the change is there again.",
		Example: `ignore = ["old-agent", 9100, "/mnt/scratch"]`,
		Keys: map[string]string{
			"ignore": "Services with their listeners, programs, ports, addresses and mount points that may go; `*` stands for any text.",
		},
	}
}

func sqlHelp() config.Help {
	return config.Help{
		About: "PostgreSQL, MySQL or MariaDB takes a login, and a read-only query gives the expected value.",
		Example: `system = "postgres"
address = "/run/postgresql"
user = "probe"
query = "select max(version) from schema_migrations"
min = 42`,
		Keys: map[string]string{
			"system":   "The kind of server; `mysql` covers MariaDB.",
			"column":   "The column to judge, which a row of several needs.",
			"database": "The database to use.",
			"query":    "One statement that starts with `SELECT`, `WITH`, `SHOW`, `VALUES` or `TABLE`.",
			"expect":   "A regexp for the value, or a number that it must equal.",
			"min":      "The least value that passes.",
			"max":      "The greatest value that passes.",
		},
		Defaults: map[string]string{
			"database": "PostgreSQL: the user's name",
			"address":  "127.0.0.1 and the system's port",
		},
	}
}

func tcpHelp() config.Help {
	return config.Help{
		About: "A port or Unix socket accepts a connection, and replies as expected.",
		Example: `address = "127.0.0.1:11211"
send = "version\r\n"
expect = '^VERSION '`,
		Keys: map[string]string{
			"send":       "What to write after connecting.",
			"send_hex":   "Raw bytes in place of `send`, as in `\"80 0b 00 00\"`.",
			"expect":     "A regexp; the probe reads until it matches, the server hangs up, 1 MiB has come or `timeout` ends.",
			"expect_hex": "The bytes that the reply must start with, in place of `expect`.",
		},
	}
}
