"""Takes the minions of a cluster through a change, from the master.

It does not use Salt's batches, which skip minions that are down and go on after one that falls silent.
"""

import math
import re
from typing import Any, Callable, Dict, List, Mapping, Optional

from readyd_node import ANY, ReadydError, Statement, text

Replies = Dict[str, Dict[str, Any]]

_PEER_FIELDS = ("id", "key", "address", "listener", "tier")


class Cluster:
    """One run of an orchestration. The first failure raises, and leaves log and changes as far as it got."""

    def __init__(
        self,
        publish: Callable[..., Replies],
        role: str,
        sls: object,
        deployment: object,
        batch: object,
        count: object,
        test: bool,
    ) -> None:
        self._publish, self._role, self._deployment = publish, role, deployment
        self._sls = [str(name) for name in sls] if isinstance(sls, list) else [str(sls)]
        self._batch, self._count, self._test = batch, count, test
        self._nodes: Dict[str, Dict[str, Any]] = {}
        self._bystanders: Dict[str, Dict[str, Any]] = {}
        self.log: List[str] = []
        self.changes: Dict[str, Dict[str, Any]] = {}

    def bring_up(self, tiers: Mapping[str, object]) -> None:
        """Applies the SLS to each tier in turn. A minion belongs to the first tier that matches it."""
        self._check_arguments()
        master, first, rest = (self._call_roll(tier, target) for tier, target in tiers.items())
        if len(master) != 1 or len(first) > 1:
            wrong, names = ("master", master) if len(master) != 1 else ("first_replica", first)
            raise ReadydError(f"{wrong} must be one minion, not {len(names)}: {', '.join(names)}")
        self._introduce()
        self._apply([master, first, *self._batches(rest)], "readyd.gate", {})

    def roll(self, target: object, drain: object) -> None:
        """Updates a running cluster. Broken nodes go first and alone, since no sound one can be spared."""
        self._check_arguments()
        if not isinstance(drain, bool):
            raise ReadydError("drain must be true or false")
        names = self._call_roll("tgt", target)
        turn = {name: _turn(self._nodes[name]["statement"]) for name in names}
        broken, sound, held = ([name for name in names if turn[name] == n] for n in range(3))
        self._introduce()
        batches = [*([name] for name in broken), *self._batches(sound + held)]
        self._apply(batches, "readyd.rolling", {"drain": drain})

    def _check_arguments(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", str(self._role)):
            raise ReadydError(f"the name must be that of a role, not {self._role!r}")
        text("deployment", self._deployment)
        if not re.fullmatch(r"[1-9]\d*%?", str(self._batch or 1)):
            raise ReadydError(
                f"batch must be a number of minions or a share such as 25%, not {self._batch!r}"
            )
        if not re.fullmatch(r"[1-9]\d*", str(self._count)):
            raise ReadydError(f"count must be a whole number, 1 or more, not {self._count!r}")

    def _batches(self, names: List[str]) -> List[List[str]]:
        batch = str(self._batch or 1)
        size = max(1, math.floor(len(names) * int(batch[:-1]) / 100)) if "%" in batch else int(batch)
        return [names[i : i + size] for i in range(0, len(names), size)]

    def _call_roll(self, tier: str, target: object) -> List[str]:
        """Returns the minions of a target that no earlier one had. All must answer."""
        if target in ((), []):
            return []
        members = self._ask(target if isinstance(target, list) else text(tier, target), "readyd.member")
        if not members:
            raise ReadydError(f"{tier} matches no minion: {target}")
        names = sorted(set(members) - set(self._nodes))
        self._nodes.update({name: {**members[name], "tier": tier} for name in names})
        return names

    def _introduce(self) -> None:
        """Gives every node the addresses and keys of all, before any is changed."""
        if len(self._nodes) < int(str(self._count)):
            raise ReadydError(f"count is {self._count}, but the only minions are {', '.join(self._nodes)}")
        new = [name for name, node in self._nodes.items() if not node["key"]]
        if new and not self._test:
            # The agent makes its key at its first start. Its configuration may need what is still to come.
            exclude = [{"id": "readyd-config"}, {"id": "readyd-services"}]
            self._run_states(new, ["readyd"], exclude=exclude)
            for name, member in self._ask(new, "readyd.member").items():
                self._nodes[name].update(member)
                if not member["key"]:
                    raise ReadydError(f"{name} has no key, since its agent does not run")
        for field in ("id", "listener"):
            owners: Dict[str, str] = {}
            for name, node in self._nodes.items():
                if node[field] and owners.setdefault(node[field], name) != name:
                    raise ReadydError(
                        f"{owners[node[field]]} and {name} have the same {field}, {node[field]}"
                    )
        self._keep_other_peers()
        replies = self._ask(list(self._nodes), "readyd.introduced", nodes=self._peers(), test=self._test)
        for name, outcome in replies.items():
            if outcome["changes"]:
                state = {"name": self._role, "result": None if self._test else True, "__run_num__": -1}
                tag = f"readyd_|-readyd-peers_|-{self._role}_|-introduced"
                self.changes.setdefault(name, {})[tag] = {
                    **state,
                    "changes": outcome["changes"],
                    "comment": outcome["comment"],
                }

    def _keep_other_peers(self) -> None:
        """Keeps a part of a cluster from taking itself for the whole."""
        others = {listener for node in self._nodes.values() for listener in node["known"]}
        others -= {node["listener"] for node in self._nodes.values()}
        if not others:
            return
        for name, reply in self._send("*", "readyd.member", {"role": self._role}).items():
            node = reply.get("ret")
            if isinstance(node, dict) and node["listener"] in others and node["statement"]:
                others.remove(node["listener"])
                self._bystanders[name] = {**node, "tier": None}
        if others:
            self.log.append("no longer peers, as no minion there has the role: " + ", ".join(sorted(others)))

    def _peers(self) -> Dict[str, Dict[str, object]]:
        nodes = {**self._bystanders, **self._nodes}
        return {name: {field: node[field] for field in _PEER_FIELDS} for name, node in nodes.items()}

    def _apply(self, batches: List[List[str]], gate: str, settings: Dict[str, object]) -> None:
        settings = {**settings, "cluster": {self._role: self._peers()}}
        if self._deployment != ANY:
            settings["deployments"] = {self._role: self._deployment}
        waited = f"readyd_|-readyd-ready-{self._role}_|-{self._role}_|-ready"
        for names in filter(None, batches):
            for name, states in self._run_states(
                names, [gate, *self._sls], pillar={"readyd": settings}
            ).items():
                if waited not in states:
                    raise ReadydError(f"{name} was not gated; give deployment, or set readyd:deployments")
                if states[waited]["result"] is None and not self._test:
                    raise ReadydError(f"{name} only rehearsed the change; is it configured with test: True?")
                changed = any(state["changes"] for state in states.values())
                self.log.append(f"{name}: {states[waited]['comment']}" + ("" if changed else ", unchanged"))
        # A later node's change may have broken an earlier one.
        last = self._ask(
            list(self._nodes), "readyd.ready", deployment=self._deployment, fail_fast=True, test=self._test
        )
        ready = sum(1 for outcome in last.values() if outcome["statement"])
        self.log.append(f"{self._role} is ready on {ready} of {len(self._nodes)} nodes")

    def _run_states(self, names: List[str], sls: List[str], **options: object) -> Replies:
        kwarg = {"mods": sls, "queue": True, **({"test": True} if self._test else {}), **options}
        replies, faults = self._send(names, "state.sls", kwarg), []
        for name, reply in replies.items():
            states = reply.get("ret")
            if not isinstance(states, dict) or not states:
                faults.append(f"{name}: {_words(states)}")
                continue
            failed = [state for state in states.values() if state["result"] is False]
            if failed or any(state["changes"] for state in states.values()):
                self.changes.setdefault(name, {}).update(states)
            if failed:
                first = min(failed, key=lambda state: state.get("__run_num__", 0))
                faults.append(f"{name}: {first.get('__id__')}: {first['comment']}")
        _stop_at(faults)
        return {name: reply["ret"] for name, reply in replies.items()}

    def _ask(self, target: object, function: str, **kwarg: object) -> Replies:
        replies = self._send(target, function, {"role": self._role, **kwarg})
        answers = {name: reply.get("ret") for name, reply in replies.items()}
        _stop_at([f"{name}: {_words(a)}" for name, a in answers.items() if not isinstance(a, dict)])
        return {name: reply["ret"] for name, reply in replies.items()}

    def _send(self, target: object, function: str, kwarg: Dict[str, object]) -> Replies:
        """Returns a reply for each minion that should have given one. That of a silent one has no "ret"."""
        names = [str(name) for name in target] if isinstance(target, list) else []
        kind = "list" if names else "compound"
        replies = self._publish(names or target, function, tgt_type=kind, kwarg=kwarg, expect_minions=True)
        return {name: replies.get(name, {}) for name in sorted({*names, *replies})}


def _turn(statement: Optional[Statement]) -> int:
    """Broken nodes go first. One that an operator holds cannot become ready, so it goes last."""
    hold = statement.get("hold") if statement else None
    if hold and hold["by"] == "hold" and hold.get("why") != "a rolling update":
        return 2
    return 1 if statement and statement["state"] == "ready" else 0


def _words(answer: object) -> str:
    if not answer:
        return "no answer; if it is gone for good, delete its key with salt-key"
    return "; ".join(map(str, answer)) if isinstance(answer, list) else str(answer)


def _stop_at(faults: List[str]) -> None:
    if faults:
        raise ReadydError("\n".join(f"stopped at {fault}" for fault in faults))
