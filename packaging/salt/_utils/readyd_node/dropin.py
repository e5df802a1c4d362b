"""Keeps one file under conf.d, and never leaves it invalid."""

import os
import re
import tempfile
from typing import Dict, Optional

from . import toml
from .agent import Agent, Outcome, ReadydError


def configure(agent: Agent, folder: str, name: str, config: object, tool: str) -> Outcome:
    """Makes FOLDER/conf.d/NAME.toml hold config, and puts it in force."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name):
        raise ReadydError(f"{name!r} cannot name a file in conf.d; use letters, digits, _, - and .")
    path = os.path.join(folder, "conf.d", name + ".toml")
    try:
        new = f"# Managed by {tool}: edits will be lost.\n{toml.render(config)}".encode()
    except UnicodeEncodeError:
        raise ReadydError("the configuration holds text that is not valid Unicode") from None
    try:
        return _install(agent, path, new)
    except OSError as error:
        raise ReadydError(f"cannot update {path}: {error}") from error


def _install(agent: Agent, path: str, new: bytes) -> Outcome:
    old = _read(path)
    changes = _changes(path, old, new)
    if agent.dry_run and not agent.installed():
        return Outcome(changes, f"{path} cannot be checked until readyd is installed")
    _validate(agent, path, new)
    if agent.dry_run:
        return Outcome(changes, f"{path} would be updated" if changes else f"{path} is up to date")

    if changes:
        _write(path, new)
    # Also with no change: an earlier run may have died between the write and the reload.
    try:
        reloaded = agent.reload()
    except ReadydError:
        if changes and old is not None:
            _write(path, old)
        elif changes:
            os.remove(path)
        raise
    if reloaded and not changes:
        return Outcome({"agent": "reloaded"}, f"{path} was up to date, and is now in force")
    comment = f"{path} was updated" if changes else f"{path} is up to date"
    if reloaded is None:
        comment += "; no agent is running, so it applies from the next start"
    return Outcome(changes, comment)


def _changes(path: str, old: Optional[bytes], new: bytes) -> Dict[str, object]:
    if old is None or old != new:
        settings = toml.differences((old or b"").decode(errors="replace"), new.decode())
        return {**settings} or {path: "written"}
    return {path: "made private"} if os.stat(path).st_mode & 0o077 else {}


def _validate(agent: Agent, path: str, content: bytes) -> None:
    """Checks content together with the other files, in a private mirror of their folder."""
    drop_ins, name = os.path.split(path)
    folder = os.path.dirname(drop_ins)
    with tempfile.TemporaryDirectory(prefix="readyd-") as mirror:
        _link_all(folder, mirror, but="conf.d")
        _link_all(drop_ins, os.path.join(mirror, "conf.d"), but=name)
        _write(os.path.join(mirror, "conf.d", name), content)
        mistakes = agent.validate(mirror)
    if mistakes:
        lines = "\n".join(mistakes).replace(mirror, folder)
        raise ReadydError(f"the configuration is invalid, so {path} was left as it was:\n{lines}")


def _link_all(source: str, target: str, but: str) -> None:
    os.makedirs(target, exist_ok=True)
    for name in os.listdir(source) if os.path.isdir(source) else []:
        if name != but:
            os.symlink(os.path.abspath(os.path.join(source, name)), os.path.join(target, name))


def _read(path: str) -> Optional[bytes]:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def _write(path: str, content: bytes) -> None:
    """Replaces path at once, with a file that only its folder's owner can read."""
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o755, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=folder, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            if os.geteuid() == 0:
                os.fchown(descriptor, os.stat(folder).st_uid, -1)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.remove(temporary)
        raise
