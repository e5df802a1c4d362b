"""Has `readyd services` verify a list of services."""

import json
from typing import Any, Dict, List

from .agent import Agent, Outcome
from .command import FAILED, PENDING, ReadydError


def verify_services(agent: Agent, folder: str, services: List[Dict[str, Any]], **options: Any) -> Outcome:
    """Raises, naming each service that is not up, unless all are. Options are flags of the command."""
    if (agent.dry_run or options.get("prepare")) and not agent.runs():
        # A later step of the run, or in a dry run an earlier one, may bring the agent.
        return Outcome({}, f"no service can be checked yet: {agent.program.unfit() or 'no agent is running'}")
    options.update({"as": agent.tool.lower(), "config": folder, "dry_run": agent.dry_run})
    reply = agent.program.run("services", "-", stdin=json.dumps(services).encode(), **options)
    report = reply.document(FAILED, PENDING)
    results = report["services"] or []
    down = [f"{result['name']} {result['message']}" for result in results if not result["ok"]]
    notes = [f"{result['name']} {note}" for result in results for note in result.get("notes") or []]
    if down:
        raise ReadydError("\n".join([f"{len(down)} of {len(results)} services are not up:", *down, *notes]))
    done = "would be checked" if agent.dry_run else "are prepared" if options.get("prepare") else "are up"
    changes: Dict[str, object] = {"roles": "updated"} if report["changed"] else {}
    return Outcome(changes, f"{len(results)} services {done}", warnings=notes)
