"""Finds the pidfile of a SysV script by reading it, so that its `status` is not the only witness."""

import os
import re
from typing import Dict, Optional, Set

_VALUE = r""""[^"\n]*"|'[^'\n]*'|[^\s;]+"""
_NAMED = (rf"(?im)^#\s*pidfile:\s*({_VALUE})", rf"(?m)^[^#\n]*--pidfile[ =]({_VALUE})")


def pidfile(script: str) -> Optional[str]:
    """Returns None unless there is just one candidate.

    One that is passed to start-stop-daemon or stands in the header must exist; any other counts if it does.
    """
    name, text = re.sub(r"\.sh$", "", os.path.basename(script)), _read(script)
    variables: Dict[str, str] = {}
    # A script's own values are defaults, which the site's file overrides.
    for source in (text, _read(f"/etc/default/{name}"), _read(f"/etc/sysconfig/{name}")):
        values: Dict[str, Set[str]] = {}
        for variable, value in re.findall(rf"(?m)^\s*(?:export\s+)?(\w+)=({_VALUE})", source):
            values.setdefault(variable, set()).add(value)
        # Which of several holds depends on a condition.
        variables.update({key: found.pop() if len(found) == 1 else "?" for key, found in values.items()})

    named = {_expand(word, variables) for pattern in _NAMED for word in re.findall(pattern, text)}
    if len(named) == 1 and None not in named:
        return named.pop()
    likely = {_expand(variables[key], variables) for key in variables if re.fullmatch("(?i)pid_?file", key)}
    candidates = named | likely | {f"/run/{name}.pid", f"/run/{name}/{name}.pid"}
    present = [path for path in candidates if path and os.path.isfile(path)]
    return present[0] if len(present) == 1 else None


def _read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def _expand(word: str, variables: Dict[str, str]) -> Optional[str]:
    """Returns None for a word that takes a shell to work out."""
    for _ in range(5):
        word = re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda m: variables.get(m[1] or m[2], m[0]), word)
        word = re.sub("[\"']", "", word)
    return re.sub("^/var/run/", "/run/", word) if re.fullmatch(r"/[\w./@+-]+", word) else None
