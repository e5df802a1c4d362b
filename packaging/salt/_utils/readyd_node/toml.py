"""Writes mappings as TOML, and compares what it wrote without showing a value."""

import json
import re
from typing import Any, Dict, Iterator, List, Mapping, Tuple

from .agent import ReadydError

Path = Tuple[str, ...]

_BARE = r"[A-Za-z0-9_-]+"
_KEY = rf'(?:{_BARE}|"(?:[^"\\]|\\.)*")'


def render(config: object) -> str:
    """Returns config as TOML, sorted by key, with one setting to a line."""
    if not isinstance(config, Mapping):
        raise ReadydError("the configuration must be a mapping of agent, role and report")
    return "".join(line + "\n" for line in _table(config, ()))


def differences(old: str, new: str) -> Dict[str, str]:
    """Says of each setting that differs whether it was added, changed or removed.

    Any value may be a secret, so none is returned.
    """
    before, after = _settings(old), _settings(new)
    return {
        key: "added" if key not in before else "removed" if key not in after else "changed"
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    }


def _settings(text: str) -> Dict[str, str]:
    settings = {}
    table = ""
    for line in text.split("\n"):
        header = re.fullmatch(rf"\[({_KEY}(?:\.{_KEY})*)\]", line)
        setting = re.fullmatch(rf"({_KEY}) = (.*)", line)
        if header:
            table = header.group(1) + "."
        elif setting:
            settings[table + setting.group(1)] = setting.group(2)
    return settings


def _table(table: Mapping[Any, Any], path: Path) -> Iterator[str]:
    members = _members(table, path)
    plain = [(key, value) for key, value in members if not isinstance(value, Mapping)]
    # An empty table is written too, so that readyd can say what it lacks.
    if path and (plain or not members):
        yield f"\n[{_dotted(path)}]"
    for key, value in plain:
        yield f"{_key(key)} = {_value(value, (*path, key))}"
    for key, value in members:
        if isinstance(value, Mapping):
            yield from _table(value, (*path, key))


def _members(table: Mapping[Any, Any], path: Path) -> List[Tuple[str, Any]]:
    for key in table:
        if isinstance(key, bool) or not isinstance(key, (str, int)):
            where = _dotted(path) or "the configuration"
            raise ReadydError(f"{where} has a key that YAML read as {key}; put it in quotes")
    return sorted(((str(key), value) for key, value in table.items()), key=lambda member: member[0])


def _value(value: object, path: Path) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, str):
        return _string(value)
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(_value(item, path) for item in value) + "]"
    if isinstance(value, Mapping):
        pairs = (f"{_key(key)} = {_value(item, (*path, key))}" for key, item in _members(value, path))
        return "{" + ", ".join(pairs) + "}"
    if value is None:
        # Dropping it would turn an unset variable into a check that is not made.
        raise ReadydError(f"{_dotted(path)} has no value; give it one, or leave the key out")
    raise ReadydError(f"{_dotted(path)} is of type {type(value).__name__}, not text; put it in quotes")


def _string(text: str) -> str:
    # JSON's escapes are all TOML's too, but it leaves DEL as it is.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(key: str) -> str:
    return key if re.fullmatch(_BARE, key) else _string(key)


def _dotted(path: Path) -> str:
    return ".".join(_key(key) for key in path)
