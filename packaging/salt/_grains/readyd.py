"""The grain ``readyd``: this node's id and public key.

Readiness is no grain, since grains are cached.
"""

import logging
from typing import Any, Dict

import readyd_node

__opts__: Dict[str, Any]

log = logging.getLogger(__name__)


def identity() -> Dict[str, object]:
    """Gives no grain until the agent has made its key."""
    # Grains load before __salt__ and pillar exist.
    settings = __opts__.get("readyd") or {}
    try:
        agent = readyd_node.Agent("Salt", settings.get("binary"), settings.get("socket"))
        return {"readyd": agent.identity()}
    except readyd_node.ReadydError as error:
        log.debug("There is no readyd grain: %s", error)
        return {}
