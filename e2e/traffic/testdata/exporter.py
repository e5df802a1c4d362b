"""Serves every kind of metric from the official client: exporter.py ERRORS SUCCESSES."""

import sys
import time

from prometheus_client import Counter, Enum, Gauge, Histogram, Info, Summary, start_http_server

requests = Counter("requests", 'Help with a \\, a "quote" and a\nline break.', ["code"])
for code, count in zip(("500", "200"), map(int, sys.argv[1:]), strict=True):
    if count:
        requests.labels(code).inc(count)

odd = Gauge("odd", "Awkward labels and values.", ["text"])
for text, value in {
    'a "b"': 1e-9,
    "c\\d": -1.5e300,
    "e\nf": 3,
    "g},# h": 4,
    "é✓": 5,
    "": 6,
    "nan": "nan",
    "inf": "inf",
}.items():
    odd.labels(text).set(value)
Histogram("seconds", "A histogram.").observe(0.3)
Summary("sizes", "A summary.").observe(12)
Info("build", "An info.").info({"version": "1.4.2"})
Enum("mood", "An enum.", states=["good", "bad"])

start_http_server(8000, "127.0.0.1")
time.sleep(3600)
