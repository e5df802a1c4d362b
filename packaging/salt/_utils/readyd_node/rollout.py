"""What a rollout asks of a node, besides its deployment."""

import json
import os
import tempfile
from typing import Any, Dict, List, Mapping, Optional

from .agent import Agent, Statement
from .command import FAILED, NO_AGENT, PENDING, UNTRUSTED, USAGE, ReadydError, text

# A way back that is compared with the release it undoes loses whatever that one gained.
_LOST_BY_GOING_BACK = ["listeners", "errors", "requests", "work", "growth", "cpu", "host"]


def examine(agent: Agent, role: object, declared: bool, revives: bool = False) -> Optional[Statement]:
    """Raises if the role could not be judged after a change. It returns None if no agent has it yet.

    declared means that the run brings the role, and revives that it starts an agent which has stopped.
    """
    missing = agent.program.unfit()
    if not missing:
        reply = agent.program.run("status", role)
        if reply.code == NO_AGENT and revives:
            return None
        if reply.code == NO_AGENT:
            raise ReadydError(f"{reply.error}\nStart the agent, or leave this node out of the rollout")
        if reply.code != USAGE:
            return agent.status(role)
        missing = reply.error
    if declared:
        return None
    raise ReadydError(
        f"{missing}\nNo agent here has the role {role}, and the configuration to come does not declare it. "
        "Check the name; if the change itself brings the role, set new_role to true"
    )


def check_judging(agent: Agent, trials: List[object], accept: object) -> None:
    """Raises for a trial or a signal that begin would refuse, when the change has already been made."""
    if agent.program.unfit() or not (any(trials) or accept):
        return
    # With --help, readyd reads the other flags and does nothing.
    reply = agent.program.run("begin", help=True, trial=[trial for trial in trials if trial], accept=accept)
    if reply.code == USAGE:
        raise ReadydError(reply.error.splitlines()[0])


def check_drain(agent: Agent, role: object) -> None:
    """Raises unless the role has a drain table that trusts all its peers."""
    for peer in agent.rehearse_drain(role)["peers"] or []:
        if peer["why"].startswith("not trusted"):
            raise ReadydError(
                f"the peer {peer['address']} is {peer['why']}\n"
                "Add what `readyd identity --json` prints there to the drain table's trust"
            )


def check_not_held(agent: Agent, statement: Optional[Statement]) -> None:
    """Raises for a node at which a rollout is bound to stop, and to take all the others back."""
    if statement and agent.held_by_others(statement):
        raise ReadydError(
            f"{statement['role']} is held here and cannot become ready, so all nodes would be taken back\n"
            f"Run `readyd release {statement['role']}` here, or leave this node out of the rollout"
        )


def standing(agent: Agent, statement: Optional[Statement], deployment: object) -> str:
    """Says how a node stands before a rollout: done, unproven, broken, ready or held."""
    if statement and agent.held_by_others(statement):
        if statement["deployment"] == deployment:
            raise ReadydError(
                f"{statement['role']} has {deployment} here and is held, so it cannot vouch for it\n"
                f"Run `readyd release {statement['role']}` here, or leave this node out of the rollout"
            )
        return "held"
    ready = bool(statement and statement["state"] == "ready")
    if statement and statement["deployment"] == deployment:
        return "done" if ready and _services_are_ready(agent) else "unproven"
    return "ready" if ready else "broken"


def _services_are_ready(agent: Agent) -> bool:
    """An earlier run may have stopped here at `readyd services`, after the role had passed."""
    statements = agent.program.run("status").document(FAILED, PENDING)
    return all(s["state"] == "ready" for s in statements if s["role"].startswith("service-"))


def way_back(agent: Agent, role: object, deployment: object) -> Dict[str, Any]:
    """Says how to undo a deployment, which may have been applied and never begun, or raises."""
    deployment, now = text("deployment", deployment), agent.status(role)
    flags: Dict[str, Any] = {"last_good": True, "from": deployment}
    good = agent.program.run("deployments", role, **flags).document()["deployment"]
    begun, ready = now["deployment"] == deployment, now["state"] == "ready"
    accept = _LOST_BY_GOING_BACK if begun and ready else []
    return {"deployment": good, "begun": begun, "ready": ready, "accept": accept}


def ask_others(
    agent: Agent, role: object, deployment: object, nodes: Mapping[str, Mapping[str, Any]]
) -> List[str]:
    """Asks nodes, each with an address and a key, at their listeners. It raises if one has failed or crashed.

    It returns the names of those whose signature has not said that they are still ready.
    """
    addresses = [node["address"] for node in nodes.values()]
    ids = [node["key"]["kid"] for node in nodes.values()]
    # A tool's name for a node need not be fit for a host.
    entries = {
        name: f"node{i}={addresses[i]}"
        for i, name in enumerate(nodes)
        if addresses[i] and addresses.count(addresses[i]) == 1 and ids.count(ids[i]) == 1
    }
    with tempfile.TemporaryDirectory() as folder:
        trust = os.path.join(folder, "keys.jwks")
        with open(trust, "w") as file:
            json.dump({f"node{i}": node["key"] for i, node in enumerate(nodes.values())}, file)
        flags: Dict[str, Any] = {"nodes_file": "-", "trust": trust, "deployment": deployment}

        # A wait would go on knocking at a listener that is closed.
        heard = agent.program.run("status", role, stdin=_lines(entries), **flags).body or []
        heard_ids = {statement["node"]["id"] for statement in heard}
        entries = {name: entry for name, entry in entries.items() if nodes[name]["key"]["kid"] in heard_ids}
        if not entries:
            return list(nodes)
        flags.update(fail_fast=True, no_restarts=True, timeout="1m")
        reply = agent.program.run("wait", role, stdin=_lines(entries), **flags)

    answers = dict(zip(entries, reply.document(FAILED, PENDING, NO_AGENT, UNTRUSTED)["roles"][0]["nodes"]))
    failed = [f"{name}: {a['cause']}" for name, a in answers.items() if a["outcome"] == "failed"]
    if failed:
        raise ReadydError("\n".join(failed))
    return [name for name in nodes if name not in answers or answers[name]["outcome"] != "ready"]


def _lines(entries: Mapping[str, str]) -> bytes:
    return "\n".join(entries.values()).encode()
