"""A service for gunicorn whose workers each count for themselves. The file "release" says how it behaves."""

import atexit
import sys
from collections.abc import Callable
from pathlib import Path

from prometheus_client import Counter, generate_latest

release = Path("release").read_text().strip()
requests = Counter("http_requests", "Requests served.", ["code"])
requests.labels(200).inc(0)


@atexit.register
def stop() -> None:
    if "untidy" in release:
        raise RuntimeError("the pool is closed already")


def app(environ: dict[str, str], start: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    start("200 OK", [])
    if environ["PATH_INFO"] == "/metrics":
        return [generate_latest()]
    if "bad" in release:
        print("ERROR no basket", file=sys.stderr, flush=True)
    requests.labels(200).inc()
    return [release.encode()]
