"""Configure readyd, and ask it whether a role is really ready.

A function that does not get its way raises, since orchestrate takes any
returned value for a success. With ``test=True`` none changes anything.

The settings ``readyd:binary``, ``readyd:socket`` and ``readyd:config_dir`` come
from the minion's configuration or from pillar.
"""

from typing import Any, Callable, Dict, List, Optional, TypeVar

from salt.exceptions import CommandExecutionError

import readyd_node
from readyd_node import ANY, Agent, Outcome
from readyd_salt import peers, services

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
    return _step(lambda agent: readyd_node.configure(agent, _folder(), name, config, "Salt"), test)


def unconfigured(name: str, test: Optional[bool] = None) -> Dict[str, Any]:
    """Remove conf.d/NAME.toml unless the rest needs it, and reload the agent.

    CLI Example: ``salt '*' readyd.unconfigured labels``
    """
    return _step(lambda agent: readyd_node.unconfigure(agent, _folder(), name), test)


def prepared(
    role: str, unless_deployment: object = None, if_running: bool = False, test: Optional[bool] = None
) -> Dict[str, Any]:
    """Note how things stand, before a change.

    CLI Example: ``salt '*' readyd.prepared web``
    """
    return _step(lambda agent: agent.prepare(role, unless_deployment, if_running), test)


def begun(
    role: str, deployment: object, deadline: object = None, force: bool = False, test: Optional[bool] = None
) -> Dict[str, Any]:
    """Start judging a deployment, unless it is the current one; with force, even then.

    CLI Example: ``salt '*' readyd.begun web deployment=1.4.2``
    """
    return _step(lambda agent: agent.begin(role, deployment, deadline, force), test)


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
    test: bool = False,
) -> Dict[str, Any]:
    """Block until a role is ready on new evidence, or raise with the cause.

    It ignores the minion's ``test`` setting, under which it would pass for any role.

    CLI Example: ``salt '*' readyd.ready web deployment=1.4.2 timeout=2m``
    """
    return _step(
        lambda agent: agent.wait(role, deployment, timeout=timeout, max_age=max_age, fail_fast=fail_fast),
        bool(test),
    )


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


def released(
    role: str, only_drained: bool = False, why: object = None, test: Optional[bool] = None
) -> Dict[str, Any]:
    """Put a role back in service.

    CLI Example: ``salt db2 readyd.released db``
    """
    return _step(lambda agent: agent.release(role, only_drained, why), test)


def services_verified(
    found: List[Dict[str, Any]], timeout: object, settle: object, test: Optional[bool] = None
) -> Dict[str, Any]:
    """Check services for the state of this name. Each has a ``name``, a ``probe`` and ``started``."""
    wanted = [services.Service(**service) for service in found]
    return _step(lambda agent: services.verify(agent, _folder(), wanted, timeout, settle), test)


def member(role: str) -> Dict[str, Any]:
    """Tell an orchestration this node's address and key, and how its role stands.

    CLI Example: ``salt '*' readyd.member db``
    """
    address = _setting("address") or peers.own_address(__opts__.get("master_ip"), __grains__["ipv4"])
    if not address:
        raise CommandExecutionError("it has no address that peers could reach; set readyd:address")
    listen = _setting("config:agent:listen")
    known = peers.known(_folder(), role)
    return {**_ask(lambda agent: peers.member(agent, role, address, listen)), "known": known}


def introduced(role: str, nodes: Dict[str, Dict[str, Any]], test: Optional[bool] = None) -> Dict[str, Any]:
    """Make nodes/ROLE.txt and peers/ROLE.jwks list these nodes and no others, for an orchestration."""
    return _step(lambda agent: peers.write(_folder(), role, nodes, agent.dry_run), test)


def _step(step: Callable[[Agent], Outcome], test: Optional[bool]) -> Dict[str, Any]:
    dry_run = bool(__opts__.get("test") if test is None else test)
    return dict(_ask(step, dry_run)._asdict())


def _ask(question: Callable[[Agent], _T], dry_run: bool = False) -> _T:
    try:
        return question(Agent(_setting("binary"), _setting("socket"), dry_run))
    except readyd_node.ReadydError as error:
        raise CommandExecutionError(str(error)) from None


def _folder() -> str:
    return _setting("config_dir") or "/etc/readyd"


def _setting(name: str) -> Optional[str]:
    value: Optional[str] = __salt__["config.get"]("readyd:" + name, None)
    return value
