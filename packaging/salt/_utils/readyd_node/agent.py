"""Runs readyd's commands, each as a step that is safe to repeat."""

from typing import Any, Dict, NamedTuple, Optional, Tuple

from .command import Program, ReadydError, Reply, text

Statement = Dict[str, Any]

# Stands for any deployment. None does not, since an unset variable gives that.
ANY = "*"

_PENDING = 3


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
        self.program = Program(binary, socket)
        self.dry_run = dry_run

    def identity(self) -> Dict[str, object]:
        """Returns the node's id, and its public key as a JWK."""
        key = self.program.run("identity").document()
        return {"id": key["kid"], "key": key}

    def status(self, role: object) -> Statement:
        """Returns the role's statement, ready or not."""
        return _public(self.program.run("status", role).document(1, 3))

    def prepare(self, role: object, unless_deployment: object = None, if_running: bool = False) -> Outcome:
        """Notes how things stand before a change. With if_running, the role need not exist yet."""
        coming = _coming(unless_deployment)
        before = self.peek(role) if if_running or self.dry_run else self.status(role)
        if before and before["deployment"] == coming:
            return Outcome({}, f"{role} is in deployment {coming} already", before)
        if if_running and not before:
            return Outcome({}, f"no agent has the role {role} yet, so nothing was prepared")
        why = self.program.lacks("prepare")
        if why and if_running:
            return Outcome({}, f"{role} was not prepared: {why}", before)
        if not self.dry_run:
            if why:
                raise ReadydError(why)
            _, before = _change(self.program.run("prepare", role))
        return Outcome({"prepared": role}, f"{role} {self._was()} prepared", before)

    def begin(
        self, role: object, deployment: object, deadline: object = None, force: bool = False
    ) -> Outcome:
        """Starts judging a deployment, unless it is the current one and force is false."""
        if deployment == ANY:
            raise ReadydError("the deployment is missing; name the one to begin")
        deployment = text("deployment", deployment)
        before = self.peek(role)
        old = before["deployment"] if before else ""
        changed, after = force or old != deployment, before
        if not self.dry_run:
            reply = self.program.run(
                "begin", role, deployment=deployment, deadline=deadline, if_new=not force
            )
            changed, after = _change(reply)
        if not changed:
            return Outcome({}, f"{role} is in deployment {deployment} already", after)
        changes: Dict[str, object] = {"deployment": {"old": old, "new": deployment}}
        return Outcome(changes, f"deployment {deployment} of {role} {self._was()} begun", after)

    def mark(self, role: object, probe: object, deployment: object) -> Outcome:
        """Sets a mark in the current deployment, which must be the given one."""
        probe, deployment = text("probe", probe), _wanted(deployment)
        if self.dry_run:
            after = self.peek(role)
            probes = after["probes"] if after and _is_in(after, deployment) else []
            changed = not any((p["name"], p["type"], p["result"]) == (probe, "mark", "pass") for p in probes)
        else:
            changed, after = _change(self.program.run("mark", role, probe, deployment=deployment))
        if not changed:
            return Outcome({}, f"{probe} of {role} is marked already", after)
        return Outcome({"marked": probe}, f"{probe} of {role} {self._was()} marked", after)

    def wait(self, role: object, deployment: object, **options: Any) -> Outcome:
        """Blocks until role is ready on new evidence, or raises. Options are flags of `readyd wait`.

        A dry run only looks, and gives a statement only if that one is ready.
        """
        deployment = _wanted(deployment)
        if not self.dry_run:
            reply = self.program.run("wait", role, deployment=deployment, **options)
            # The agent ends every trial, so the default time-out need not.
            while options.get("timeout") is None and _on_trial(reply, deployment):
                options["fail_fast"] = True
                reply = self.program.run("wait", role, deployment=deployment, **options)
            statement = _public(reply.document()["roles"][0]["nodes"][0]["statement"])
            return Outcome({}, _verdict(statement), statement)
        now = self.peek(role)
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
        before = self.peek(role) if self.dry_run else self.status(role)
        coming = _coming(unless_deployment)
        if before and before["deployment"] == coming:
            return Outcome({}, f"{role} is in deployment {coming} already", before)
        changed, after = not (before and before["leaving"] and before.get("hold")), before
        if not self.dry_run:
            # A hold proves nothing: its command may have failed, or a peer may have since.
            flags: Dict[str, Any] = {"timeout": timeout, "with": with_peers}
            changed = self.program.run("drain", role, **flags).document()["changed"]
            after = self.status(role)
        if not changed:
            return Outcome({}, f"{role} is drained already", after)
        return Outcome({"drained": role}, f"{role} {self._was()} drained", after)

    def hold(self, role: object, why: object = None, unless_deployment: object = None) -> Outcome:
        """Takes the role out of service, and returns once its traffic has left."""
        coming, why = _coming(unless_deployment), None if why is None else text("why", why)
        after = self.peek(role) if self.dry_run else self.status(role)
        if after and after["deployment"] == coming:
            return Outcome({}, f"{role} is in deployment {coming} already", after)
        held = bool(after and after.get("hold"))
        if not self.dry_run:
            self.program.require("deploy")  # hold --wait came with it
            # Another's words stay, or release would take that hold for this one.
            ours = not held or (after or {})["hold"]["by"] != "hold"
            _, after = _change(self.program.run("hold", role, why=why if ours else None, wait=True))
        if held:
            return Outcome({}, f"{role} is held already", after)
        return Outcome({"held": role}, f"{role} {self._was()} held", after)

    def release(self, role: object, only_drained: bool = False, why: object = None) -> Outcome:
        """Puts the role back in service. With only_drained or why, it lifts only a hold that fits one."""
        # Not knowing who made the hold must not lift it.
        after = self.peek(role) if self.dry_run else self.status(role)
        hold = (after or {}).get("hold")
        if hold and (only_drained or why is not None):
            fits = (only_drained and hold["by"] == "drain") or (why is not None and hold.get("why") == why)
            if not fits:
                return Outcome({}, f"{role} stays held, since somebody else made its hold", after)
        changed = bool(hold or (after and after["leaving"]))
        if not self.dry_run:
            changed, after = _change(self.program.run("release", role))
        if not changed:
            return Outcome({}, f"{role} is not held", after)
        return Outcome({"released": role}, f"{role} {self._was()} released", after)

    def _was(self) -> str:
        return "would be" if self.dry_run else "was"

    def peek(self, role: object) -> Optional[Statement]:
        """Like status, but None if there is no agent or no such role.

        A dry run gets there when its earlier steps would have made them.
        """
        role = text("role", role)
        try:
            return self.status(role)
        except ReadydError:
            return None


def _change(reply: Reply) -> Tuple[bool, Statement]:
    document = reply.document()
    return document["changed"], _public(document["statement"])


def _on_trial(reply: Reply, deployment: Optional[str]) -> bool:
    """Tells whether a wait ran out during the trial of the role, or of one that it requires."""
    if reply.code != _PENDING or reply.body is None:
        return False
    now = reply.body["roles"][0]["nodes"][0]["statement"]
    return bool(now and _is_in(now, deployment) and now["state"] == "pending" and now.get("serving"))


def _wanted(deployment: object) -> Optional[str]:
    return None if deployment == ANY else text("deployment", deployment)


def _coming(deployment: object) -> Optional[str]:
    return None if deployment is None else text("deployment", deployment)


def _is_in(statement: Statement, deployment: Optional[str]) -> bool:
    return deployment is None or statement["deployment"] == deployment
