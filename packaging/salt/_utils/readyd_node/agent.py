"""Runs readyd's commands, each as a step that is safe to repeat."""

import json
import os
import shutil
import subprocess
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

Statement = Dict[str, Any]

# Stands for any deployment. None does not, since an unset variable gives that.
ANY = "*"

_NO_ANSWER = 4


class ReadydError(Exception):
    """A step failed. The message says why, and quotes no probe's output."""


class Outcome(NamedTuple):
    """What a step changed or, in a dry run, would change."""

    changes: Dict[str, object]
    comment: str
    statement: Optional[Statement] = None


def _public(statement: Statement) -> Statement:
    """Leaves out what probes printed, which may hold secrets, and the JWS, which repeats it."""
    probes = [{k: v for k, v in probe.items() if k != "output"} for probe in statement["probes"] or []]
    return {**{k: v for k, v in statement.items() if k != "jws"}, "probes": probes}


def _verdict(statement: Statement) -> str:
    """Puts a statement in one line."""
    line = f"{statement['role']} is {statement['state']}"
    if statement["reason"]:
        line += f" ({statement['reason']})"
    if statement["deployment"]:
        line += f" in deployment {statement['deployment']}"
    return line + (f": {statement['cause']}" if statement.get("cause") else "")


class Agent:
    """The agent of this node. In a dry run no method changes anything or starts a probe."""

    def __init__(self, binary: Optional[str], socket: Optional[str], dry_run: bool = False) -> None:
        # A service's PATH may lack the folder that `make install` uses.
        folders = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/bin"])
        self._name = binary or "readyd"
        self._binary = shutil.which(self._name, path=folders)
        self._socket = socket or None
        self.dry_run = dry_run

    def installed(self) -> bool:
        """Tells whether the binary exists."""
        return self._binary is not None

    def identity(self) -> Dict[str, object]:
        """Returns the node's id, and its public key as a JWK."""
        key = self._run("identity").document()
        return {"id": key["kid"], "key": key}

    def validate(self, folder: str) -> List[str]:
        """Returns the mistakes in a configuration."""
        reply = self._run("validate", config=folder)
        return [] if reply.code == 0 else reply.document(2)["errors"] or [reply.error]

    def reload(self) -> Optional[bool]:
        """Tells whether a reload changed anything, or None if no agent is running."""
        reply = self._run("reload")
        # An agent that hangs gives the same code, but goes on judging by its old configuration.
        if reply.code == _NO_ANSWER and "no agent is running" in reply.error:
            return None
        return any(reply.document().values())

    def status(self, role: object) -> Statement:
        """Returns the role's statement, ready or not."""
        return _public(self._run("status", role).document(1, 3))

    def begin(
        self, role: object, deployment: object, deadline: object = None, force: bool = False
    ) -> Outcome:
        """Starts judging a deployment, unless it is the current one and force is false."""
        if deployment == ANY:
            raise ReadydError("the deployment is missing; name the one to begin")
        deployment = _text("deployment", deployment)
        before = self._peek(role)
        old = before["deployment"] if before else ""
        changed, after = force or old != deployment, before
        if not self.dry_run:
            reply = self._run("begin", role, deployment=deployment, deadline=deadline, if_new=not force)
            changed, after = reply.change()
        if not changed:
            return Outcome({}, f"{role} is in deployment {deployment} already", after)
        changes: Dict[str, object] = {"deployment": {"old": old, "new": deployment}}
        return Outcome(changes, f"deployment {deployment} of {role} {self._was()} begun", after)

    def mark(self, role: object, probe: object, deployment: object) -> Outcome:
        """Sets a mark in the current deployment, which must be the given one."""
        probe, deployment = _text("probe", probe), _wanted(deployment)
        if self.dry_run:
            after = self._peek(role)
            probes = after["probes"] if after and _is_in(after, deployment) else []
            changed = not any((p["name"], p["type"], p["result"]) == (probe, "mark", "pass") for p in probes)
        else:
            changed, after = self._run("mark", role, probe, deployment=deployment).change()
        if not changed:
            return Outcome({}, f"{probe} of {role} is marked already", after)
        return Outcome({"marked": probe}, f"{probe} of {role} {self._was()} marked", after)

    def wait(self, role: object, deployment: object, **options: object) -> Outcome:
        """Blocks until role is ready on new evidence, or raises. Options are flags of `readyd wait`.

        A dry run only looks, and gives a statement only if that one is ready.
        """
        deployment = _wanted(deployment)
        if not self.dry_run:
            result = self._run("wait", role, deployment=deployment, **options).document()
            statement = _public(result["roles"][0]["nodes"][0]["statement"])
            return Outcome({}, _verdict(statement), statement)
        now = self._peek(role)
        if now and _is_in(now, deployment) and now["state"] == "ready":
            return Outcome({}, _verdict(now), now)
        return Outcome({}, f"would wait for {role}" + (f"; now {_verdict(now)}" if now else ""))

    def drain(
        self,
        role: object,
        unless_deployment: object = None,
        with_peers: object = None,
        timeout: object = None,
    ) -> Outcome:
        """Takes the node out of service if the cluster can spare it, or raises."""
        before = self._peek(role) if self.dry_run else self.status(role)
        coming = None if unless_deployment is None else _text("deployment", unless_deployment)
        if before and before["deployment"] == coming:
            return Outcome({}, f"{role} is in deployment {coming} already", before)
        changed, after = not (before and before["leaving"] and before.get("hold")), before
        if not self.dry_run:
            # A hold proves nothing: its command may have failed, or a peer may have since.
            changed = self._run("drain", role, timeout=timeout, **{"with": with_peers}).document()["changed"]
            after = self.status(role)
        if not changed:
            return Outcome({}, f"{role} is drained already", after)
        return Outcome({"drained": role}, f"{role} {self._was()} drained", after)

    def release(self, role: object, only_drained: bool = False) -> Outcome:
        """Puts the role back in service."""
        # Not knowing who made the hold must not lift it.
        after = self._peek(role) if self.dry_run else self.status(role)
        hold = (after or {}).get("hold")
        if only_drained and hold and hold["by"] != "drain":
            return Outcome({}, f"{role} stays held, since no drain made its hold", after)
        changed = bool(hold or (after and after["leaving"]))
        if not self.dry_run:
            changed, after = self._run("release", role).change()
        if not changed:
            return Outcome({}, f"{role} is not held", after)
        return Outcome({"released": role}, f"{role} {self._was()} released", after)

    def _was(self) -> str:
        return "would be" if self.dry_run else "was"

    def _peek(self, role: object) -> Optional[Statement]:
        """Like status, but None if there is no agent or no such role.

        A dry run gets there when its earlier steps would have made them.
        """
        role = _text("role", role)
        try:
            return self.status(role)
        except ReadydError:
            return None

    def _run(self, command: str, *names: object, **flags: object) -> "_Reply":
        args = [command, "--json"]
        for flag, value in {"socket": self._socket, **flags}.items():
            args += _flag(flag, value)
        args += ["--", *(_text("role", name) for name in names)]
        if self._binary is None:
            raise ReadydError(f"{self._name} is not installed, or not on the PATH")
        try:
            # As bytes, since the locale of a service may be ASCII.
            done = subprocess.run(
                [os.fsencode(self._binary), *(arg.encode() for arg in args)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                check=False,
            )
        except (OSError, ValueError) as error:
            raise ReadydError(f"cannot run {self._binary}: {error}") from error
        return _Reply(command, done.returncode, done.stdout, done.stderr.decode(errors="replace").strip())


class _Reply(NamedTuple):
    command: str
    code: int
    output: bytes
    error: str

    def document(self, *also: int) -> Any:
        """Returns the JSON that the command printed, if it exited with 0 or one of also."""
        try:
            document = json.loads(self.output.decode())
        except ValueError:
            document = None
        if document is not None and self.code in (0, *also):
            return document
        # Where there is a cause, stderr also has the progress that led up to it.
        cause = document.get("cause") if isinstance(document, dict) else None
        why = cause or self.error or "it printed no result"
        raise ReadydError(f"readyd {self.command} exited with {self.code}: {why}")

    def change(self) -> Tuple[bool, Statement]:
        document = self.document()
        return document["changed"], _public(document["statement"])


def _wanted(deployment: object) -> Optional[str]:
    return None if deployment == ANY else _text("deployment", deployment)


def _is_in(statement: Statement, deployment: Optional[str]) -> bool:
    return deployment is None or statement["deployment"] == deployment


def _flag(name: str, value: object) -> List[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    return [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]


def _text(what: str, value: object) -> str:
    """Refuses what YAML did not read as text, since its spelling is lost: 1.10 is 1.1 by now."""
    if value is None or value == "":
        raise ReadydError(f"the {what} is empty; is a variable unset?")
    if not isinstance(value, str):
        raise ReadydError(
            f"the {what} must be text, but YAML read it as {value}, which may not be what was written; "
            'put it in quotes, as in "1.10"'
        )
    return value
