package probe

import "github.com/readyd/readyd/config"

// CommonHelp describes the keys of every probe.
func CommonHelp() config.Help {
	return config.Help{
		About: "A probe looks at one thing, and ends in `pass`, `fail` or `unknown`. Every type takes these keys.",
		Keys: map[string]string{
			"type":           "What kind of probe this is.",
			"interval":       "The time between runs while the role is ready or held; at least 10ms.",
			"retry":          "The shortest pause between runs while the role is not ready; never more than `interval`.",
			"timeout":        "How long one run may take.",
			"attempts":       "This many failed runs in a row, `retry` apart, turn a pass into a fail; `unknown` counts at once.",
			"optional":       "Show the result, but leave it out of the verdict.",
			"negate":         "Pass only when the thing is clearly absent.",
			"phase":          "When the probe counts: `start` until the role is ready after a `begin` or a boot, `trial` during the trial.",
			"publish_output": "Add the first line of a failing run's output to the published cause; not for a unit, its journal or a process.",
		},
		Defaults: map[string]string{
			"retry":   "by type",
			"timeout": "by type",
		},
	}
}

// SharedHelp describes the keys that several types read alike. A type's own sentence comes first.
func SharedHelp() config.Help {
	return config.Help{
		Keys: map[string]string{
			"address":          "`HOST:PORT`, `[IPV6]:PORT`, `unix:/PATH` or `unix:@ABSTRACT`; `HOST` will do where there is a usual port.",
			"user":             "The name to log in with.",
			"password":         "The password to log in with.",
			"tls":              "`true`, or a table that says whom to trust.",
			"proxy_protocol":   "`\"v1\"` or `\"v2\"`: start with a PROXY header, for a listener that expects a load balancer.",
			"expect":           "A regexp that must be found in the reply.",
			"forbid":           "A regexp that must be found nowhere in the reply.",
			"json":             "GJSON paths, and the text, number or boolean that each must hold; a list means any of its items.",
			"json_min":         "GJSON paths, and the least number that each may hold.",
			"json_max":         "GJSON paths, and the greatest number that each may hold.",
			"capture":          "Names, and the GJSON paths whose values are published under them.",
			"url":              "The page, as `http://` or `https://`; its path and query go out as written.",
			"socket":           "A Unix socket to connect to in place of the URL's host.",
			"method":           "The request's method.",
			"headers":          "The request's headers; `Host` names the site.",
			"send":             "The request's body.",
			"follow_redirects": "Follow up to 10 redirects, but none from this machine to another.",
			"protocol":         "`h2` insists on HTTP/2; for an `http://` URL, by prior knowledge.",
			"listens":          "Ports or addresses, as in `80`, `\"127.0.0.1:80\"`, `\"udp:53\"` or `\"unix:/PATH\"`, whose listeners must exist and be its own.",
			"current":          "It must run no program or library that has been replaced, and its unit must need no `daemon-reload`.",
			"newer_than":       "Files, folders, or patterns such as `/srv/shop/**/*.py`, that it must have started after.",
			"reloaded":         "Files and folders that it must have reloaded, or started, after.",
			"loaded_by":        "Which processes must have started after `newer_than`: `workers` for a server whose reload loads the code anew.",
			"workers":          "The least number of children of its main process; replacing one of them counts as a restart.",
			"max_memory":       "The most memory that no file backs, in RAM or swap, of all its processes together.",
			"samples":          "The least number of events under `per` that gives a result.",
			"window":           "How far back events count once the role has been ready.",
		},
		Defaults: map[string]string{
			"method": "`GET`; `POST` with `send`",
		},
	}
}
