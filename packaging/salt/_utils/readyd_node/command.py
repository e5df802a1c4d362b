"""Runs the readyd program, and reads its JSON."""

import json
import os
import re
import shutil
import subprocess
from typing import Any, List, NamedTuple, Optional

_OLDEST = (0, 3)

# readyd's exit codes.
FAILED, USAGE, PENDING, NO_AGENT, UNTRUSTED = 1, 2, 3, 4, 5


class ReadydError(Exception):
    """A step failed. The message says why, and quotes no probe's output."""


class Reply(NamedTuple):
    """How a command ended. The body is the JSON that it printed, or None."""

    command: str
    code: int
    body: Any
    error: str

    def document(self, *also: int) -> Any:
        """Returns the body, if the command exited with 0 or one of also."""
        if self.body is not None and self.code in (0, *also):
            return self.body
        # Where there is a cause, stderr also has the progress that led up to it.
        cause = self.body.get("cause") if isinstance(self.body, dict) else None
        why = cause or self.error or "it printed no result"
        raise ReadydError(f"readyd {self.command} exited with {self.code}: {why}")


class Program:
    """The readyd program of this node."""

    def __init__(self, binary: Optional[str], socket: Optional[str]) -> None:
        # A service's PATH may lack the folder that `make install` uses.
        folders = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/bin"])
        self._name = binary or "readyd"
        self._binary = shutil.which(self._name, path=folders)
        self._socket = socket or None
        self._version: Optional[str] = None

    def unfit(self) -> Optional[str]:
        """Says why readyd cannot be used, or gives None if it can."""
        if self._binary is None:
            return f"{self._name} is not installed, or not on the PATH"
        self._version = self._version or self._run(self._binary, "version", b"", []).document()["version"]
        release = re.search(r"(\d+)\.(\d+)", self._version)
        if release and (int(release[1]), int(release[2])) < _OLDEST:
            return f"{self._binary} is version {self._version}, which is too old; install 0.3.0 or later"
        return None

    def run(self, command: str, *names: object, stdin: bytes = b"", **flags: object) -> Reply:
        """Runs a command to its end. A flag that is None or False is left out."""
        args: List[str] = []
        for flag, value in {"socket": self._socket, **flags}.items():
            args += _flag(flag, value)
        args += ["--", *(text("name", name) for name in names)]
        why = self.unfit()
        if why:
            raise ReadydError(why)
        return self._run(str(self._binary), command, stdin, args)

    @staticmethod
    def _run(binary: str, command: str, stdin: bytes, args: List[str]) -> Reply:
        try:
            # As bytes, since the locale of a service may be ASCII.
            done = subprocess.run(
                [os.fsencode(binary), *(arg.encode() for arg in [*command.split(), "--json", *args])],
                input=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                check=False,
            )
        except (OSError, ValueError) as error:
            raise ReadydError(f"cannot run {binary}: {error}") from error
        try:
            body = json.loads(done.stdout.decode())
        except ValueError:
            body = None
        return Reply(command, done.returncode, body, done.stderr.decode(errors="replace").strip())


def _flag(name: str, value: object) -> List[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    return [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]


def text(what: str, value: object) -> str:
    """Refuses what YAML did not read as text, since its spelling is lost: 1.10 is 1.1 by now."""
    if value is None or value == "":
        raise ReadydError(f"the {what} is empty; is a variable unset?")
    if not isinstance(value, str):
        raise ReadydError(
            f"the {what} must be text, but YAML read it as {value}, which may not be what was written; "
            'put it in quotes, as in "1.10"'
        )
    return value
