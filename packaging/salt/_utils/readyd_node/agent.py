"""Runs readyd's commands, each as a step that is safe to repeat."""

from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

from .command import FAILED, NO_AGENT, PENDING, USAGE, Program, ReadydError, Reply, text

Statement = Dict[str, Any]

# Stands for any deployment. None does not, since an unset variable gives that.
ANY = "*"


class Outcome(NamedTuple):
    """What a step changed or, in a dry run, would change."""

    changes: Dict[str, object]
    comment: str
    statement: Optional[Statement] = None
    warnings: Sequence[str] = ()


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
    """The agent of this node. In a dry run no method changes anything or starts a probe.

    The tool, Salt or Ansible, holds a role under names of its own, and lifts no other holder's hold.
    """

    def __init__(
        self, tool: str, binary: Optional[str], socket: Optional[str], dry_run: bool = False
    ) -> None:
        self.tool = tool
        self.program = Program(binary, socket)
        self.dry_run = dry_run
        # Three names, so that a deployment does not lift a hold that somebody placed with the tool.
        self._deployer, self._drainer, self._holder = (
            f"{tool.lower()}-{s}" for s in ("deploy", "drain", "hold")
        )

    def identity(self) -> Dict[str, object]:
        """Returns the node's id, and its public key as a JWK."""
        key = self.program.run("identity").document()
        return {"id": key["kid"], "key": key}

    def runs(self) -> bool:
        """Tells whether an agent answers."""
        return not self.program.unfit() and self.program.run("identity").code != NO_AGENT

    def status(self, role: object) -> Statement:
        """Returns the role's statement, ready or not."""
        return _public(self.program.run("status", role).document(FAILED, PENDING))

    def prepare(
        self,
        role: object,
        unless_deployment: object = None,
        if_running: bool = False,
        take_out: bool = False,
        must_drain: bool = False,
        timeout: object = None,
    ) -> Outcome:
        """Starts a deployment. With take_out, the role is out of service until begin.

        With if_running, the role need not exist yet. must_drain refuses a role that has no drain table.
        """
        coming = _coming(unless_deployment)
        take_out = take_out or must_drain
        now = self.peek(role)
        if if_running and not now:
            why = self.program.unfit() or f"no agent has the role {role} yet"
            return Outcome({}, f"nothing was prepared: {why}")
        changed = not now or now["deployment"] != coming
        if changed and must_drain and not self.dry_run:
            self.rehearse_drain(role)
        if not self.dry_run:
            flags: Dict[str, Any] = {"as": self._deployer, "timeout": timeout} if take_out else {}
            reply = self.program.run("prepare", role, deployment=coming, if_new=bool(coming), **flags)
            changed, now = _change(reply)
        if coming and not changed:
            return Outcome({}, f"{role} is in deployment {coming} already", now)
        done = "prepared, and taken out of service" if take_out else "prepared"
        return Outcome({"prepared": role}, f"{role} {self._was()} {done}", now)

    def begin(self, role: object, deployment: object, force: bool = False, **options: Any) -> Outcome:
        """Finishes a deployment, unless it is the current one and force is false.

        Options are flags of `readyd begin`.
        """
        if deployment == ANY:
            raise ReadydError("the deployment is missing; name the one to begin")
        deployment = text("deployment", deployment)
        before = self.peek(role)
        old = before["deployment"] if before else ""
        changed, after = force or old != deployment or self._deployer in _holders(before), before
        if not self.dry_run:
            options["as"] = self._deployer
            reply = self.program.run("begin", role, deployment=deployment, if_new=not force, **options)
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

        A dry run only looks: it gives a statement if that one is ready, and raises if it has failed.
        """
        deployment = _wanted(deployment)
        if self.dry_run:
            return self._look(role, deployment, bool(options.get("no_restarts")))
        reply = self.program.run("wait", role, deployment=deployment, **options)
        statement = _public(reply.document()["roles"][0]["nodes"][0]["statement"])
        return Outcome({}, _verdict(statement), statement)

    def _look(self, role: object, deployment: Optional[str], no_restarts: bool) -> Outcome:
        now = self.peek(role)
        if now and _is_in(now, deployment):
            if now["state"] == "failed":
                raise ReadydError(_verdict(now))
            if no_restarts and now.get("restarts_since_ready"):
                raise ReadydError(f"a service has restarted since {role} was first ready")
            if now["state"] == "ready":
                return Outcome({}, _verdict(now), now)
        warnings = [_verdict(now)] if now and now["state"] == "failed" else []
        comment = f"would wait for {role}" + (f"; now {_verdict(now)}" if now else "")
        return Outcome({}, comment, warnings=warnings)

    def rehearse_drain(self, role: object) -> Any:
        """Returns how a drain would go now. It raises if the role has no drain table that can be used."""
        reply = self.program.run("drain", role, dry_run=True)
        if reply.code == USAGE:
            raise ReadydError(f"{reply.error}\nto leave without asking peers, set drain to false")
        return reply.document(FAILED)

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
        changed, after = self._drainer not in _holders(before), before
        if not self.dry_run:
            # A hold proves nothing: its command may have failed, or a peer may have since.
            flags: Dict[str, Any] = {"as": self._drainer, "timeout": timeout, "with": with_peers}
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
        changed = self._holder not in _holders(after)
        if not self.dry_run:
            flags: Dict[str, Any] = {"as": self._holder, "why": why, "wait": True}
            changed, after = _change(self.program.run("hold", role, **flags))
        if not changed:
            return Outcome({}, f"{role} is held already", after)
        return Outcome({"held": role}, f"{role} {self._was()} held", after)

    def release(self, role: object, only_drained: bool = False) -> Outcome:
        """Undoes drain and, unless only_drained, hold."""
        after = self.peek(role) if self.dry_run else self.status(role)
        own = [self._drainer] if only_drained else [self._drainer, self._holder]
        lifted = [holder for holder in _holders(after) if holder in own]
        others = ", ".join(holder for holder in _holders(after) if holder not in own)
        if not self.dry_run:
            for holder in lifted:
                flags: Dict[str, Any] = {"as": holder}
                _, after = _change(self.program.run("release", role, **flags))
        stays = f"{role} stays held by {others}; `readyd release {role}` on the node lifts every hold"
        if not lifted:
            return Outcome({}, stays if others else f"{role} is not held", after)
        return Outcome({"released": role}, stays if others else f"{role} {self._was()} released", after)

    def held_by_others(self, statement: Optional[Statement]) -> bool:
        """Tells whether the role would stay out of service after a deployment."""
        return any(holder != self._deployer for holder in _holders(statement))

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


def _holders(statement: Optional[Statement]) -> List[str]:
    return [hold["by"] for hold in statement.get("holds", [])] if statement else []


def _wanted(deployment: object) -> Optional[str]:
    return None if deployment == ANY else text("deployment", deployment)


def _coming(deployment: object) -> Optional[str]:
    return None if deployment is None else text("deployment", deployment)


def _is_in(statement: Statement, deployment: Optional[str]) -> bool:
    return deployment is None or statement["deployment"] == deployment
