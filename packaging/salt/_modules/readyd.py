"""Configure readyd, and ask it whether a role is really ready.

A function that does not get its way raises, since orchestrate takes any
returned value for a success. With ``test=True`` none changes anything.

The settings ``readyd:binary``, ``readyd:socket`` and ``readyd:config_dir`` come
from the minion's configuration or from pillar.
"""

from typing import Any, Callable, Dict, List, Optional, Sequence, TypeVar

from salt.exceptions import CommandExecutionError

import readyd_node
from readyd_node import ANY, Agent, Outcome, rollout
from readyd_salt import peers

__salt__: Dict[str, Callable[..., Any]]
__opts__: Dict[str, Any]
__grains__: Dict[str, Any]

_T = TypeVar("_T")


def status(role: str) -> readyd_node.Statement:
    """Return a role's current statement. It succeeds in any state, so it is no gate.

    CLI Example: ``salt '*' readyd.status web``
    """
    return _ask(lambda agent: agent.status(role))


def identity() -> Dict[str, object]:
    """Return the node's ``id`` and its public ``key``, a JWK.

    CLI Example: ``salt '*' readyd.identity``
    """
    return _ask(Agent.identity)


def configured(name: str, config: object, test: Optional[bool] = None) -> Dict[str, Any]:
    """Write config to conf.d/NAME.toml if it is valid, and reload the agent.

    CLI Example: ``salt '*' readyd.configured labels '{agent: {labels: {rack: r1}}}'``
    """
    return _step(lambda agent: readyd_node.configure(agent, _folder(), name, config), test)


def unconfigured(name: str, test: Optional[bool] = None) -> Dict[str, Any]:
    """Remove conf.d/NAME.toml unless the rest needs it, and reload the agent.

    CLI Example: ``salt '*' readyd.unconfigured labels``
    """
    return _step(lambda agent: readyd_node.unconfigure(agent, _folder(), name), test)


def prepared(
    role: str,
    unless_deployment: object = None,
    if_running: bool = False,
    take_out: bool = False,
    must_drain: bool = False,
    timeout: object = None,
    test: Optional[bool] = None,
) -> Dict[str, Any]:
    """Start a deployment, before its change. With take_out, the role is out of service until begun.

    CLI Example: ``salt '*' readyd.prepared web``
    """
    return _step(
        lambda agent: agent.prepare(role, unless_deployment, if_running, take_out, must_drain, timeout), test
    )


def begun(
    role: str,
    deployment: object,
    deadline: object = None,
    force: bool = False,
    trial: object = None,
    accept: object = None,
    test: Optional[bool] = None,
) -> Dict[str, Any]:
    """Finish a deployment and have it judged, unless it is the current one; with force, even then.

    CLI Example: ``salt '*' readyd.begun web deployment=1.4.2``
    """
    return _step(
        lambda agent: agent.begin(role, deployment, force, deadline=deadline, trial=trial, accept=accept),
        test,
    )


def marked(role: str, probe: str, deployment: object = ANY, test: Optional[bool] = None) -> Dict[str, Any]:
    """Set a mark probe.

    CLI Example: ``salt '*' readyd.marked db migrated deployment=1.4.2``
    """
    return _step(lambda agent: agent.mark(role, probe, deployment), test)


def ready(
    role: str,
    deployment: object = ANY,
    timeout: object = None,
    max_age: object = None,
    fail_fast: bool = False,
    no_restarts: bool = False,
    test: bool = False,
) -> Dict[str, Any]:
    """Block until a role is ready on new evidence, or raise with the cause.

    It ignores the minion's ``test`` setting, under which it would pass for any role.

    CLI Example: ``salt '*' readyd.ready web deployment=1.4.2 timeout=2m``
    """
    flags = {"timeout": timeout, "max_age": max_age, "fail_fast": fail_fast, "no_restarts": no_restarts}
    return _step(lambda agent: agent.wait(role, deployment, **flags), bool(test))


def drained(
    role: str,
    unless_deployment: object = None,
    with_peers: object = None,
    timeout: object = None,
    test: Optional[bool] = None,
) -> Dict[str, Any]:
    """Take the node out of service if its cluster can spare it, or raise.

    CLI Example: ``salt db2 readyd.drained db timeout=10m``
    """
    return _step(lambda agent: agent.drain(role, unless_deployment, with_peers, timeout), test)


def held(
    role: str, why: object = None, unless_deployment: object = None, test: Optional[bool] = None
) -> Dict[str, Any]:
    """Take a role out of service, and return once its traffic has left.

    CLI Example: ``salt web2 readyd.held web why='a new disk'``
    """
    return _step(lambda agent: agent.hold(role, why, unless_deployment), test)


def released(role: str, only_drained: bool = False, test: Optional[bool] = None) -> Dict[str, Any]:
    """Undo drained and held. Any other holder's hold stays.

    CLI Example: ``salt db2 readyd.released db``
    """
    return _step(lambda agent: agent.release(role, only_drained), test)


def services_verified(
    services: List[Dict[str, Any]], flags: Dict[str, Any], test: Optional[bool] = None
) -> Dict[str, Any]:
    """Run ``readyd services`` for the states that verify and compare services."""
    return _step(lambda agent: readyd_node.verify_services(agent, _folder(), services, **flags), test)


def member(
    role: str,
    deployment: object = ANY,
    new_role: bool = False,
    trials: Sequence[object] = (),
    accept: object = None,
    rollback: bool = False,
) -> Dict[str, Any]:
    """Tell an orchestration this node's address and key, and how its role stands; or raise if it is unfit.

    CLI Example: ``salt '*' readyd.member db``
    """
    address = _setting("address") or peers.own_address(__opts__.get("master_ip"), __grains__["ipv4"])
    if not address:
        raise CommandExecutionError("it has no address that peers could reach; set readyd:address")
    declared = new_role or _setting("config:role:" + role) is not None
    revives = bool(__salt__["pillar.get"]("readyd:service", True))
    coming = _setting("deployments:" + role) if deployment == ANY else deployment

    def describe(agent: Agent) -> Dict[str, Any]:
        rollout.check_judging(agent, list(trials), accept)
        statement = rollout.examine(agent, role, declared, revives)
        if rollback:
            rollout.check_not_held(agent, statement)
        return {
            **peers.member(agent, address, _setting("config:agent:listen")),
            "known": peers.known(_folder(), role),
            "statement": statement,
            "standing": rollout.standing(agent, statement, coming),
            "deployment": coming,
        }

    return _ask(describe)


def drain_checked(role: str) -> Dict[str, Any]:
    """Raise unless the role has a drain table that trusts its peers, for an orchestration."""
    _ask(lambda agent: rollout.check_drain(agent, role))
    return {"role": role}


def way_back(role: str, deployment: object) -> Dict[str, Any]:
    """Tell an orchestration how to undo a deployment."""
    return _ask(lambda agent: rollout.way_back(agent, role, deployment))


def introduced(role: str, nodes: Dict[str, Dict[str, Any]], test: Optional[bool] = None) -> Dict[str, Any]:
    """Make nodes/ROLE.txt and peers/ROLE.jwks list these nodes and no others, for an orchestration."""
    return _step(lambda agent: peers.write(_folder(), role, nodes, agent.dry_run), test)


def _step(step: Callable[[Agent], Outcome], test: Optional[bool]) -> Dict[str, Any]:
    dry_run = bool(__opts__.get("test") if test is None else test)
    return dict(_ask(step, dry_run)._asdict())


def _ask(question: Callable[[Agent], _T], dry_run: bool = False) -> _T:
    try:
        return question(Agent("Salt", _setting("binary"), _setting("socket"), dry_run))
    except readyd_node.ReadydError as error:
        raise CommandExecutionError(str(error)) from None


def _folder() -> str:
    return _setting("config_dir") or "/etc/readyd"


def _setting(name: str) -> Optional[str]:
    value: Optional[str] = __salt__["config.get"]("readyd:" + name, None)
    return value
