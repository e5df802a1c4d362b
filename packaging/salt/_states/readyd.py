"""States that configure readyd and gate a run on its verdict.

The name of each state is the role, unless it says otherwise.

.. code-block:: yaml

    web:
      readyd.ready:
        - deployment: "1.4.2"
"""

from typing import Any, Callable, Dict, Mapping, Optional, Sequence

from salt.exceptions import CommandExecutionError
from salt.utils.data import traverse_dict_and_list

from readyd_node import ANY, ReadydError
from readyd_salt.cluster import Cluster, Plan
from readyd_salt.run import Found, Run, is_highstate

__salt__: Dict[str, Callable[..., Any]]
__opts__: Dict[str, Any]
__pillar__: Dict[str, Any]
__context__: Dict[str, Any]
__running__: Mapping[str, Mapping[str, Any]]
__lowstate__: Sequence[Mapping[str, Any]]
__low__: Mapping[str, Any]

Return = Dict[str, Any]


def configured(name: str, config: object = None, config_pillar: Optional[str] = None) -> Return:
    """conf.d/NAME.toml holds the mapping config, or the one at the pillar key config_pillar.

    The latter keeps secrets out of the rendered SLS, which Salt may log.
    """
    if (config is None) == (config_pillar is None):
        return _return(name, False, "give either config or config_pillar")
    if config_pillar is not None:
        config = traverse_dict_and_list(dict(__pillar__), config_pillar, None)
        if config is None:
            return _return(name, False, f"pillar has nothing at {config_pillar}")
    return _apply("configured", name, config)


def unconfigured(name: str) -> Return:
    """There is no conf.d/NAME.toml."""
    return _apply("unconfigured", name)


def prepared(
    name: str,
    unless_deployment: object = None,
    if_running: bool = False,
    unless_changed: bool = False,
    take_out: bool = False,
    must_drain: bool = False,
    timeout: object = None,
) -> Return:
    """A deployment has been started. With take_out, the role is out of service until begun.

    With unless_changed it does nothing once another formula has changed something, since it is then too late.
    """
    changed = ", ".join(_run().changed())
    if unless_changed and changed:
        return _return(name, True, f"nothing was prepared, since these have made changes already: {changed}")
    return _apply("prepared", name, unless_deployment, if_running, take_out, must_drain, timeout)


def begun(
    name: str,
    deployment: object,
    deadline: object = None,
    unless_failed: bool = False,
    trial: object = None,
    accept: object = None,
) -> Return:
    """The role is in this deployment. A change in a watched state begins it again.

    With unless_failed it fails after any failure in this run, which may have left the old version in place.
    It also fails while a parallel state is running, since that may yet fail.
    """
    failed, running = ", ".join(_run().failed()), ", ".join(_run().unfinished())
    if unless_failed and failed:
        return _return(name, False, f"nothing was begun, since earlier states failed: {failed}")
    if unless_failed and running:
        why = f"parallel states are still running: {running}; tie them to this state with require_in"
        return _return(name, False, f"nothing was begun, since {why}")
    force = name in __context__.get("readyd.watched", [])
    outcome = _put_off(name) or _apply("begun", name, deployment, deadline, force, trial, accept)
    return {**outcome, "skip_watch": outcome["result"] is False}


def marked(name: str, probe: str, deployment: object = ANY) -> Return:
    """The role's mark probe is set."""
    return _apply("marked", name, probe, deployment)


def ready(
    name: str,
    deployment: object = ANY,
    timeout: object = None,
    max_age: object = None,
    fail_fast: bool = False,
    no_restarts: bool = False,
) -> Return:
    """The role is ready. It checks on every run, and never reports a change."""
    put_off = _put_off(name)
    if put_off:
        return put_off
    try:
        outcome = __salt__["readyd.ready"](
            name, deployment, timeout, max_age, fail_fast, no_restarts, test=_test()
        )
    except CommandExecutionError as error:
        return _return(name, False, str(error))
    return _warn(
        _return(name, True if outcome["statement"] else None, outcome["comment"]), outcome["warnings"]
    )


def drained(
    name: str, unless_deployment: object = None, with_peers: object = None, timeout: object = None
) -> Return:
    """The role is out of service, with the consent of its peers."""
    return _apply("drained", name, unless_deployment, with_peers, timeout)


def held(name: str, why: object = None, unless_deployment: object = None) -> Return:
    """The role is out of service, and its traffic has left."""
    return _apply("held", name, why, unless_deployment)


def released(name: str, only_drained: bool = False) -> Return:
    """What drained and held did is undone. Any other holder's hold stays."""
    return _apply("released", name, only_drained)


def services_prepared(
    name: str, compare: object, probes: object = None, timeout: object = None, settle: object = None
) -> Return:
    """readyd has noted how the services to compare stand, before any change. The name is only a label."""
    try:
        found = Found(_run().compared(probes or {}, compare), [])
    except ReadydError as error:
        return _return(name, False, str(error))
    return _verify(name, found, {"prepare": True, "timeout": timeout, "settle": settle})


def services_verified(
    name: str,
    ignore: object = (),
    probes: object = None,
    timeout: object = None,
    settle: object = None,
    compare: object = (),
    trial: object = None,
    accept: object = None,
) -> Return:
    """Each service that a service.running of this run asks for is really up. The name is only a label.

    Those in compare are no worse than before their change, either.
    """
    run = _run()
    try:
        found = run.services(ignore, probes or {}, compare)
    except ReadydError as error:
        return _return(name, False, str(error))
    prune = is_highstate(__opts__) and not run.failed()
    flags = {"timeout": timeout, "settle": settle, "trial": trial, "accept": accept, "prune": prune}
    # When this state runs again as a listener, Salt no longer shows it the run.
    later = run.restarted_by_listen()
    if later and not _test():
        services = [{**s, "restarted": s["restarted"] or s["name"] in later} for s in found.services]
        __context__["readyd.verify"] = (Found(services, found.notes), flags)
        return _return(name, True, f"put off until listen has restarted {', '.join(later)}")
    again = [{**service, "started": False, "restarted": False} for service in found.services]
    __context__["readyd.verify"] = (Found(again, []), flags)
    return _verify(name, found, flags)


def _verify(name: str, found: Found, flags: Dict[str, object]) -> Return:
    try:
        outcome = __salt__["readyd.services_verified"](found.services, flags, test=_test())
    except CommandExecutionError as error:
        return _return(name, False, "\n".join([str(error), *found.notes]))
    notes = [*outcome["warnings"], *found.notes]
    result = None if _test() and outcome["changes"] else True
    passed = _return(name, result, "\n".join([outcome["comment"], *notes]))
    return _warn({**passed, "changes": outcome["changes"]}, notes)


def cluster(
    name: str,
    master: object,
    first_replica: object = (),
    replicas: object = (),
    sls: object = None,
    deployment: object = ANY,
    batch: object = 1,
    count: object = 1,
    trial: object = None,
    canary_trial: object = None,
    accept: object = None,
    rollback: bool = False,
    new_role: bool = False,
) -> Return:
    """The master, then the first replica, then the rest have applied sls and are ready. For orchestrate.

    Each target is a compound one, or a list of names.
    """
    tiers = {"master": master, "first_replica": first_replica, "replicas": replicas}
    plan = Plan(name, sls or name, deployment, batch, count, trial, canary_trial, accept, rollback, new_role)
    return _orchestrate(plan, lambda nodes: nodes.bring_up(tiers))


def rolled(
    name: str,
    tgt: object,
    sls: object = None,
    deployment: object = ANY,
    batch: object = 1,
    count: object = 1,
    drain: bool = True,
    trial: object = None,
    canary_trial: object = None,
    accept: object = None,
    rollback: bool = False,
    new_role: bool = False,
) -> Return:
    """Each node has left service, applied sls and become ready, broken ones first. For orchestrate."""
    plan = Plan(name, sls or name, deployment, batch, count, trial, canary_trial, accept, rollback, new_role)
    return _orchestrate(plan, lambda nodes: nodes.roll(tgt, drain))


def counted(
    name: str,
    tgt: object,
    count: int,
    tgt_type: str = "glob",
    deployment: object = ANY,
    timeout: object = None,
) -> Return:
    """The role is ready on at least count distinct nodes. This state is for orchestrate.

    A batch skips minions that are down, and a target may match too few. Both
    leave a step green, and only counting shows it.
    """
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        return _return(name, False, f"count must be a whole number, 1 or more, not {count!r}")
    kwarg = {"role": name, "deployment": deployment, "timeout": timeout, "test": _test()}
    replies = __salt__["saltutil.cmd"](
        tgt, "readyd.ready", tgt_type=tgt_type, kwarg=kwarg, expect_minions=True
    )

    minion_of: Dict[str, str] = {}
    lines = []
    for minion, reply in sorted(replies.items()):
        answer = reply.get("ret") or "no answer"
        if not isinstance(answer, dict) or not answer.get("statement"):
            lines.append(f"{minion}: {answer.get('comment') if isinstance(answer, dict) else answer}")
            continue
        first = minion_of.setdefault(answer["statement"]["node"]["id"], minion)
        if first != minion:
            lines.append(f"{minion}: it has the same node id as {first}")
    comment = "\n".join([f"{name} is ready on {len(minion_of)} of {count} nodes", *lines])
    if len(minion_of) >= count:
        return _return(name, True, comment)
    return _return(name, None if _test() else False, comment)


def recheck_noted(name: str) -> Return:
    """Private: reports a change if one has followed the gate, or will by listen. The checks listen to it."""
    run = _run()
    if _test() or not (run.listeners() or run.outran_gate()):
        return _return(name, True, "nothing needs to be asked again")
    return {**_return(name, True, "readyd will be asked at the end"), "changes": {"due": True}}


def mod_watch(name: str, sfun: Optional[str] = None, **kwargs: Any) -> Return:
    """Begins a deployment again after a watched state has changed, or checks again as a listener."""
    if sfun == "services_verified":
        return _verify(name, *__context__["readyd.verify"])
    if sfun == "ready" and _run().failed():
        return _return(name, False, f"not asked, since these failed: {', '.join(_run().failed())}")
    if sfun == "ready":
        keys = ("deployment", "timeout", "fail_fast", "no_restarts")
        return ready(name, **{key: kwargs[key] for key in keys if key in kwargs})
    if sfun != "begun":
        return _return(name, False, f"readyd.{sfun} cannot listen to other states; use require")
    arguments = {key: kwargs.get(key) for key in ("deployment", "deadline", "trial", "accept")}
    if __low__["__id__"] == f"listener_readyd-begin-{name}":
        return begun(name, unless_failed=bool(kwargs.get("unless_failed")), **arguments)
    put_off = _put_off(name)
    if put_off:
        __context__.setdefault("readyd.watched", []).append(name)
        return put_off
    return _apply("begun", name, force=True, **arguments)


def _put_off(name: str) -> Optional[Return]:
    """Keeps a state of the gate from judging a process that listen has yet to replace.

    The state then does its work as a listener, after the others.
    """
    run = _run()
    listeners = ", ".join(str(chunk["__id__"]) for chunk in run.listeners())
    in_gate = __low__["__id__"] in (f"readyd-begin-{name}", f"readyd-ready-{name}")
    if not listeners or _test() or run.failed() or not in_gate:
        return None
    waiting = ", ".join(run.still_to_run())
    if waiting:
        why = f"listen runs {listeners} only at the end, but {waiting} would follow the gate before that"
        return _return(name, False, f"{why}; use watch in place of listen")
    return _return(name, True, f"put off until listen has run {listeners}")


def _orchestrate(plan: Plan, steps: Callable[[Cluster], None]) -> Return:
    nodes = Cluster(__salt__["saltutil.cmd"], plan, _test())
    try:
        steps(nodes)
        result = None if _test() and nodes.jobs.changes else True
    except ReadydError as error:
        nodes.log.append(str(error))
        nodes.go_back()
        result = False
    changes = {"out": "highstate", "ret": nodes.jobs.changes} if nodes.jobs.changes else {}
    return {**_return(plan.role, result, "\n".join(nodes.log)), "changes": changes}


def _warn(outcome: Return, warnings: Sequence[str]) -> Return:
    """Terse output drops the comment of a state that has passed, but counts its warnings."""
    return {**outcome, "warnings": list(warnings)} if warnings else outcome


def _run() -> Run:
    return Run(__lowstate__, __running__, __low__, _test())


def _apply(function: str, name: str, *args: object, **kwargs: object) -> Return:
    try:
        outcome = __salt__["readyd." + function](name, *args, test=_test(), **kwargs)
    except CommandExecutionError as error:
        return _return(name, False, str(error))
    result = None if _test() and outcome["changes"] else True
    return {**_return(name, result, outcome["comment"]), "changes": outcome["changes"]}


def _test() -> bool:
    return bool(__opts__["test"])


def _return(name: str, result: Optional[bool], comment: str) -> Return:
    # Under a watch, Salt would replace any result that has no changes with mod_watch's.
    return {"name": name, "result": result, "changes": {}, "comment": comment, "skip_watch": True}
