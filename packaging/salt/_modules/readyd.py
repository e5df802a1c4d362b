"""Configure readyd, and ask it whether a role is really ready.

A function that does not get its way raises, since orchestrate takes any
returned value for a success. With ``test=True`` none changes anything.

The settings ``readyd:binary``, ``readyd:socket`` and ``readyd:config_dir`` come
from the minion's configuration or from pillar.
"""

from typing import Any, Callable, Dict, Optional, TypeVar

from salt.exceptions import CommandExecutionError

import readyd_node
from readyd_node import ANY, Agent, Outcome

__salt__: Dict[str, Callable[..., Any]]
__opts__: Dict[str, Any]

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
    folder = _setting("config_dir") or "/etc/readyd"
    return _step(lambda agent: readyd_node.configure(agent, folder, name, config, "Salt"), test)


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


def released(role: str, only_drained: bool = False, test: Optional[bool] = None) -> Dict[str, Any]:
    """Put a role back in service.

    CLI Example: ``salt db2 readyd.released db``
    """
    return _step(lambda agent: agent.release(role, only_drained), test)


def _step(step: Callable[[Agent], Outcome], test: Optional[bool]) -> Dict[str, Any]:
    dry_run = bool(__opts__.get("test") if test is None else test)
    return dict(_ask(step, dry_run)._asdict())


def _ask(question: Callable[[Agent], _T], dry_run: bool = False) -> _T:
    try:
        return question(Agent(_setting("binary"), _setting("socket"), dry_run))
    except readyd_node.ReadydError as error:
        raise CommandExecutionError(str(error)) from None


def _setting(name: str) -> Optional[str]:
    value: Optional[str] = __salt__["config.get"]("readyd:" + name, None)
    return value
