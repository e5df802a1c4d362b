"""Keeps one file under conf.d, through `readyd config`."""

import json
from typing import Dict, Mapping

from .agent import Agent, Outcome
from .command import ReadydError, Reply


def configure(agent: Agent, folder: str, name: str, config: object) -> Outcome:
    """Makes FOLDER/conf.d/NAME.toml hold config, and puts it in force."""
    if not isinstance(config, Mapping):
        raise ReadydError("the configuration must be a mapping of agent, role and report")
    document = json.dumps(_plain(config, "")).encode()
    why = agent.program.unfit()
    if why and agent.dry_run:
        # An earlier step of the run may be about to install it.
        path = f"{folder}/conf.d/{name}.toml"
        return Outcome({path: "written"}, f"{path} cannot be checked yet: {why}")
    comment = f"Managed by {agent.tool}: edits will be lost."
    reply = agent.program.run(
        "config install", name, stdin=document, config=folder, comment=comment, dry_run=agent.dry_run
    )
    return _outcome(reply, agent.dry_run)


def unconfigure(agent: Agent, folder: str, name: str) -> Outcome:
    """Removes FOLDER/conf.d/NAME.toml, unless the rest of the configuration needs it."""
    why = agent.program.unfit()
    if why and agent.dry_run:
        return Outcome({}, f"{folder}/conf.d/{name}.toml cannot be checked yet: {why}")
    reply = agent.program.run("config remove", name, config=folder, dry_run=agent.dry_run)
    return _outcome(reply, agent.dry_run)


def _outcome(reply: Reply, dry_run: bool) -> Outcome:
    result = reply.document(1, 2, 3, 4)
    path, file = result["path"], result["file"]
    if result["outcome"] != "done":
        left = f"; {path} was left as it was" if path and result["outcome"] != "failed" else ""
        first = f"readyd {reply.command} exited with {reply.code} ({result['outcome']}){left}:"
        raise ReadydError("\n".join([first, *result["errors"]]))
    if file == "unchanged" and result["changed"]:
        return Outcome({"agent": "reloaded"}, f"{path} was up to date, and is now in force")
    if file == "unchanged":
        return Outcome({}, f"{path} is up to date")
    changes: Dict[str, object] = {key: how for how, keys in result["settings"].items() for key in keys}
    comment = f"{path} {'would be' if dry_run else 'was'} {file}"
    if result["agent"] == "absent":
        comment += "; no agent is running, so it applies from the next start"
    return Outcome(changes or {path: file}, comment)


def _plain(value: object, path: str) -> object:
    """Refuses what YAML made into something that JSON would respell, such as the key `on` or a date."""
    if isinstance(value, Mapping):
        for key in value:
            if isinstance(key, bool) or not isinstance(key, (str, int)):
                where = path or "the configuration"
                raise ReadydError(f"{where} has a key that YAML read as {key}; put it in quotes")
        return {key: _plain(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, path) for item in value]
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise ReadydError(f"{path} is of type {type(value).__name__}, not text; put it in quotes")
