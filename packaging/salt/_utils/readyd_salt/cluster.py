"""Takes the minions of a cluster through a change, from the master.

It does not use Salt's batches, which skip minions that are down and go on after one that falls silent.
"""

import math
import re
from typing import Any, Callable, Dict, List, Mapping, NamedTuple

from readyd_node import ANY, ReadydError, text
from readyd_salt.jobs import Jobs, Replies, words

_PEER_FIELDS = ("id", "key", "address", "listener", "tier")


class Plan(NamedTuple):
    """The arguments of an orchestration. For trial and accept, None stands for each minion's own setting."""

    role: str
    sls: object
    deployment: object
    batch: object = 1
    fewest: object = 1
    trial: object = None
    canary_trial: object = None
    accept: object = None
    rollback: object = False
    new_role: object = False


class Cluster:
    """One run of an orchestration. The first failure raises, and leaves log and changes as far as it got."""

    def __init__(self, publish: Callable[..., Replies], plan: Plan, test: bool) -> None:
        self._plan, self._role, self._test = plan, plan.role, test
        self._sls = [str(name) for name in (plan.sls if isinstance(plan.sls, list) else [plan.sls])]
        self._nodes: Dict[str, Dict[str, Any]] = {}
        self._bystanders: Dict[str, Dict[str, Any]] = {}
        self._gate = "readyd.gate"
        self._settings: Dict[str, object] = {}
        # The minions on which this run has started the deployment, in order.
        self._changed: List[str] = []
        self.jobs = Jobs(publish, plan.role, test)
        self.log: List[str] = []

    def bring_up(self, tiers: Mapping[str, object]) -> None:
        """Applies the SLS to each tier in turn. A minion belongs to the first tier that matches it."""
        self._check_arguments()
        master, first, rest = (self._call_roll(tier, target) for tier, target in tiers.items())
        if len(master) != 1 or len(first) > 1:
            wrong, names = ("master", master) if len(master) != 1 else ("first_replica", first)
            raise ReadydError(f"{wrong} must be one minion, not {len(names)}: {', '.join(names)}")
        self._introduce()
        unproven = [name for name in first + rest if name in self._standing("unproven")]
        if self._nodes[master[0]]["standing"] == "ready":
            # They lack no master, so a release that has not worked on them must not reach that.
            early = [*([name] for name in unproven), master, [name for name in first if name not in unproven]]
        else:
            early = [master, first, [name for name in rest if name in unproven]]
        self._apply([*early, *self._batches([name for name in rest if name not in unproven])])

    def roll(self, target: object, drain: object) -> None:
        """Updates a running cluster. Broken nodes go first and alone, since no sound one can be spared."""
        self._check_arguments(drain=drain)
        self._gate, self._settings = "readyd.rolling", {"drain": drain}
        self._call_roll("tgt", target)
        self._introduce()
        due = [name for name in self._standing("broken", "ready") if self._nodes[name]["statement"]]
        # A dry run has not written the peers that the drain would read.
        if drain and due and not (self._test and self.jobs.changes):
            self.jobs.ask(due, "readyd.drain_checked")
        # One that an operator holds cannot become ready, so it goes last.
        alone, rest = self._standing("unproven", "broken"), self._standing("ready", "held")
        if not alone and not self._standing("done"):
            alone, rest = rest[:1], rest[1:]
        self._apply(
            [*([name] for name in alone), *self._batches(self._standing("done")), *self._batches(rest)]
        )

    def go_back(self) -> None:
        """If asked to, takes the minions that a stopped run changed back to their last good deployments."""
        if self._plan.rollback is not True or self._test:
            return
        ways = {}
        for name in reversed(self._changed):
            kwarg = {"role": self._role, "deployment": self._nodes[name]["deployment"]}
            way = self.jobs.send([name], "readyd.way_back", kwarg)[name].get("ret")
            if isinstance(way, dict):
                ways[name] = way
            else:
                self.log.append(f"{name} has no way back: {words(way)}")
        # No sound node can be spared while another is broken.
        for name, way in sorted(ways.items(), key=lambda item: item[1]["ready"]):
            settings = {"deployments": {self._role: way["deployment"]}, "accept": way["accept"]}
            try:
                if way["begun"]:
                    self._rehearse_way_back(name, settings)
                self._deploy([name], settings)
                self.log.append(f"{name} is back on {way['deployment']}")
            except ReadydError as error:
                self.log.append(f"the way back to {way['deployment']} failed: {error}")

    def _rehearse_way_back(self, name: str, settings: Dict[str, object]) -> None:
        """Keeps the new release from being judged under the old id."""
        kwarg = {"mods": self._sls, "queue": True, "test": True, "pillar": self._pillar(settings)}
        states = self.jobs.send([name], "state.sls", kwarg)[name].get("ret")
        if not isinstance(states, dict):
            return
        own = [state for tag, state in states.items() if not tag.startswith("readyd_|-")]
        if all(state["result"] and not state["changes"] for state in own):
            key = f"readyd:deployments:{self._role}"
            raise ReadydError(f"it would change nothing on {name}; the SLS must take its version from {key}")

    def _standing(self, *standings: str) -> List[str]:
        return [name for s in standings for name, node in self._nodes.items() if node["standing"] == s]

    def _check_arguments(self, **switches: object) -> None:
        plan = self._plan
        if not re.fullmatch(r"[A-Za-z0-9_-]+", str(self._role)):
            raise ReadydError(f"the name must be that of a role, not {self._role!r}")
        text("deployment", plan.deployment)
        if not re.fullmatch(r"[1-9]\d*%?", str(plan.batch or 1)):
            raise ReadydError(f"batch must be a number of minions or a share such as 25%, not {plan.batch!r}")
        if not re.fullmatch(r"[1-9]\d*", str(plan.fewest)):
            raise ReadydError(f"count must be a whole number, 1 or more, not {plan.fewest!r}")
        for name, value in {**switches, "rollback": plan.rollback, "new_role": plan.new_role}.items():
            if not isinstance(value, bool):
                raise ReadydError(f"{name} must be true or false")

    def _batches(self, names: List[str]) -> List[List[str]]:
        batch = str(self._plan.batch or 1)
        size = max(1, math.floor(len(names) * int(batch[:-1]) / 100)) if "%" in batch else int(batch)
        return [names[i : i + size] for i in range(0, len(names), size)]

    def _call_roll(self, tier: str, target: object) -> List[str]:
        """Returns the minions of a target that no earlier one had. All must answer."""
        if target in ((), []):
            return []
        members = self._members(_target(tier, target))
        if not members:
            raise ReadydError(f"{tier} matches no minion: {target}")
        names = sorted(set(members) - set(self._nodes))
        self._nodes.update({name: {**members[name], "tier": tier} for name in names})
        return names

    def _members(self, target: object) -> Replies:
        plan = self._plan
        return self.jobs.ask(
            target,
            "readyd.member",
            deployment=plan.deployment,
            new_role=plan.new_role,
            trials=[plan.trial, plan.canary_trial],
            accept=plan.accept,
            rollback=plan.rollback,
        )

    def _introduce(self) -> None:
        """Gives every node the addresses and keys of all, before any is changed."""
        if len(self._nodes) < int(str(self._plan.fewest)):
            minions = ", ".join(self._nodes)
            raise ReadydError(f"count is {self._plan.fewest}, but the only minions are {minions}")
        new = [name for name, node in self._nodes.items() if not node["key"]]
        if new and not self._test:
            # The agent makes its key at its first start. Its configuration may need what is still to come.
            exclude = [{"id": "readyd-config"}, {"id": "readyd-compare"}, {"id": "readyd-services"}]
            self.jobs.apply(new, ["readyd"], exclude=exclude)
            for name, member in self._members(new).items():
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
        replies = self.jobs.ask(list(self._nodes), "readyd.introduced", nodes=self._peers(), test=self._test)
        for name, outcome in replies.items():
            if outcome["changes"]:
                state = {"name": self._role, "result": None if self._test else True, "__run_num__": -1}
                tag = f"readyd_|-readyd-peers_|-{self._role}_|-introduced"
                self.jobs.changes.setdefault(name, {})[tag] = {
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
        for name, reply in self.jobs.send("*", "readyd.member", {"role": self._role}).items():
            node = reply.get("ret")
            if isinstance(node, dict) and node["listener"] in others and node["statement"]:
                others.remove(node["listener"])
                self._bystanders[name] = {**node, "tier": None}
        if others:
            self.log.append("no longer peers, as no minion there has the role: " + ", ".join(sorted(others)))

    def _peers(self) -> Dict[str, Dict[str, object]]:
        nodes = {**self._bystanders, **self._nodes}
        return {name: {field: node[field] for field in _PEER_FIELDS} for name, node in nodes.items()}

    def _apply(self, batches: List[List[str]]) -> None:
        plan = self._plan
        settings: Dict[str, object] = {}
        if plan.deployment != ANY:
            settings["deployments"] = {self._role: plan.deployment}
        if plan.accept is not None:
            settings["accept"] = plan.accept
        canary = settings if plan.canary_trial is None else {**settings, "trial": plan.canary_trial}
        had_it = self._standing("done", "unproven")
        passed = self._standing("done")
        ready = self._ask_again(passed) if passed else 0
        for names in filter(None, batches):
            is_canary = not had_it and not self._changed
            self._changed += [name for name in names if name not in had_it]
            self._deploy(names, canary if is_canary else settings)
            passed += [name for name in names if name not in passed]
            ready = self._ask_again(passed)
        self.log.append(f"{self._role} is ready on {ready} of {len(self._nodes)} nodes")

    def _pillar(self, settings: Mapping[str, object]) -> Dict[str, object]:
        trial = {} if self._plan.trial is None else {"trial": self._plan.trial}
        return {"readyd": {**self._settings, **trial, **settings, "cluster": {self._role: self._peers()}}}

    def _deploy(self, names: List[str], settings: Mapping[str, object]) -> None:
        waited = f"readyd_|-readyd-ready-{self._role}_|-{self._role}_|-ready"
        replies = self.jobs.apply(names, [self._gate, *self._sls], pillar=self._pillar(settings))
        for name, states in replies.items():
            if waited not in states:
                raise ReadydError(f"{name} was not gated; give deployment, or set readyd:deployments")
            if states[waited]["result"] is None and not self._test:
                raise ReadydError(f"{name} only rehearsed the change; is it configured with test: True?")
            changed = any(state["changes"] for state in states.values())
            comment = states[waited]["comment"]
            self.log.append(f"{name}: {comment}" + ("" if changed else ", unchanged"))

    def _ask_again(self, names: List[str]) -> int:
        """Stops unless nodes that have passed are still ready and have not crashed, and returns how many are.

        It is one job, however many they are.
        """
        flags = {
            "deployment": self._plan.deployment,
            "fail_fast": True,
            "no_restarts": True,
            "test": self._test,
        }
        outcomes = self.jobs.ask(names, "readyd.ready", **flags)
        return sum(1 for outcome in outcomes.values() if outcome["statement"])


def _target(tier: str, target: object) -> object:
    """Takes `a,b` for a list of names, as Salt's own list targets do."""
    if isinstance(target, list):
        return target
    pattern = text(tier, target)
    if re.fullmatch(r"[\w.-]+(\s*,\s*[\w.-]+)+", pattern):
        return [name.strip() for name in pattern.split(",")]
    return pattern
