"""Sends an orchestration's jobs, and raises unless every minion answers well."""

from typing import Any, Callable, Dict, List

from readyd_node import ReadydError

Replies = Dict[str, Dict[str, Any]]


class Jobs:
    """The jobs for one role. changes has the states of each minion on which one changed or failed."""

    def __init__(self, publish: Callable[..., Replies], role: str, test: bool) -> None:
        self._publish, self._role, self._test = publish, role, test
        self.changes: Dict[str, Dict[str, Any]] = {}

    def ask(self, target: object, function: str, **kwarg: object) -> Replies:
        """Runs an execution function that takes the role."""
        replies = self.send(target, function, {"role": self._role, **kwarg})
        answers = {name: reply.get("ret") for name, reply in replies.items()}
        _stop_at([f"{name}: {words(a)}" for name, a in answers.items() if not isinstance(a, dict)])
        return {name: reply["ret"] for name, reply in replies.items()}

    def apply(self, names: List[str], sls: List[str], **options: object) -> Replies:
        """Applies SLS files, and returns each minion's states."""
        kwarg = {"mods": sls, "queue": True, **({"test": True} if self._test else {}), **options}
        replies, faults = self.send(names, "state.sls", kwarg), []
        for name, reply in replies.items():
            states = reply.get("ret")
            if not isinstance(states, dict) or not states:
                faults.append(f"{name}: {words(states)}")
                continue
            failed = [state for state in states.values() if state["result"] is False]
            if failed or any(state["changes"] for state in states.values()):
                self.changes.setdefault(name, {}).update(states)
            if failed:
                first = min(failed, key=lambda state: state.get("__run_num__", 0))
                faults.append(f"{name}: {first.get('__id__')}: {first['comment']}")
        _stop_at(faults)
        return {name: reply["ret"] for name, reply in replies.items()}

    def send(self, target: object, function: str, kwarg: Dict[str, object]) -> Replies:
        """Returns a reply for each minion that should have given one. That of a silent one has no "ret"."""
        names = [str(name) for name in target] if isinstance(target, list) else []
        kind = "list" if names else "compound"
        replies = self._publish(names or target, function, tgt_type=kind, kwarg=kwarg, expect_minions=True)
        return {name: replies.get(name, {}) for name in sorted({*names, *replies})}


def words(answer: object) -> str:
    """Puts an answer that is no result in one text."""
    if not answer:
        return "no answer; if it is gone for good, delete its key with salt-key"
    return "; ".join(map(str, answer)) if isinstance(answer, list) else str(answer)


def _stop_at(faults: List[str]) -> None:
    if faults:
        raise ReadydError("\n".join(f"stopped at {fault}" for fault in faults))
