"""Checks many services at once. Each is a role of its own, so the agent remembers which has been up."""

import hashlib
import re
import time
from typing import Any, Dict, List, Mapping, NamedTuple, Optional

from readyd_node import Agent, Outcome, ReadydError, configure

FILE = "salt-services"


class Service(NamedTuple):
    """A service that should be running. Started means that this run started or restarted it."""

    name: str
    probe: Mapping[str, object]
    started: bool


def verify(agent: Agent, folder: str, services: List[Service], timeout: object, settle: object) -> Outcome:
    """Raises, naming each service that is not up, unless all are within the time-out."""
    by_role = {_role(service.name): service for service in services}
    roles = {
        role: {"deadline": timeout, "settle": settle, "probe": {"up": service.probe}}
        for role, service in by_role.items()
    }
    changes = configure(agent, folder, FILE, {"role": roles} if roles else {}, "Salt").changes
    changes = {"roles": f"{len(changes)} settings differ"} if changes else {}
    if agent.dry_run or not roles:
        return Outcome(changes, f"{len(roles)} services {'would be' if roles else 'were'} checked")
    for role, service in by_role.items():
        if service.started:
            agent.begin(role, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), force=True)
    reply = agent.program.run("wait", *roles, timeout=timeout)
    result = reply.document(1, 3)
    if reply.code == 0:
        return Outcome(changes, f"{len(roles)} services are up")
    down = [
        f"{by_role[role['role']].name} {_fault(role['nodes'][0], timeout_over=reply.code != 1)}"
        for role in result["roles"]
        if not role["ready"]
    ]
    raise ReadydError("\n".join([f"{len(down)} of {len(roles)} services are not up:", *down]))


def _role(name: str) -> str:
    """Role names allow less than service names, and may not differ in case alone."""
    plain = re.sub(r"[^a-z0-9_-]", "_", name.lower())[:46]
    return f"service-{plain}" + ("" if plain == name else "-" + hashlib.sha256(name.encode()).hexdigest()[:8])


def _fault(answer: Dict[str, Any], timeout_over: bool) -> str:
    statement: Optional[Dict[str, Any]] = answer["statement"]
    results = {probe["result"] for probe in statement["probes"]} if statement else set()
    if not statement or statement.get("hold") or "unknown" in results:
        return f"could not be judged: {answer['cause']}"
    cause = statement.get("cause") or answer["cause"]
    if "fail" not in results and statement["state"] != "failed":
        return f"has not stayed up for long enough{'' if timeout_over else ' yet'}: {cause}"
    if statement["first_ready_at"]:
        return f"was up, and was stopped since: {cause}"
    return f"never came up: {cause}"
