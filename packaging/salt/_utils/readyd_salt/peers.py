"""What the nodes of a cluster learn of each other."""

import contextlib
import ipaddress
import json
import os
import re
import socket
from typing import Any, Dict, List, Mapping, Optional

from salt.utils.atomicfile import atomic_open

from readyd_node import Agent, Outcome, ReadydError


def own_address(master: Optional[str], addresses: List[str]) -> Optional[str]:
    """Returns the address by which this node reaches its master or, on the master itself, another."""
    if master:
        master = master.strip("[]")
        family = socket.AF_INET6 if ":" in master else socket.AF_INET
        # Connecting a UDP socket picks a route, and sends nothing.
        with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((master, 4506))
            addresses = [probe.getsockname()[0], *addresses]
    return next((address for address in addresses if not ipaddress.ip_address(address).is_loopback), None)


def member(agent: Agent, address: str, listen: Optional[str]) -> Dict[str, Any]:
    """Describes this node. Its id and key are None unless the agent runs."""
    identity: Dict[str, object] = {"id": None, "key": None}
    with contextlib.suppress(ReadydError):
        identity = agent.identity()
    port = (listen or "").rpartition(":")[2] or "7323"
    listener = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    return {**identity, "address": address, "listener": listener}


def known(folder: str, role: str) -> List[str]:
    """Returns the listeners that this node was last handed."""
    with contextlib.suppress(OSError), open(f"{folder}/nodes/{role}.txt", errors="replace") as nodes:
        return [entry.rpartition("=")[2] for entry in nodes.read().split()]
    return []


def write(folder: str, role: str, nodes: Mapping[str, Mapping[str, Any]], dry_run: bool) -> Outcome:
    """Replaces the role's list of nodes and its set of keys, so a node that is gone is trusted no more."""
    # A key answers only for the name that it is kept under, which must be fit for a host.
    members = {re.sub(r"[^A-Za-z0-9._-]", "-", minion): node for minion, node in sorted(nodes.items())}
    keys = {name: node["key"] for name, node in members.items() if node["key"]}
    files = {
        f"{folder}/nodes/{role}.txt": "".join(
            f"{name}={node['listener']}\n" for name, node in members.items()
        ),
        f"{folder}/peers/{role}.jwks": json.dumps(keys, indent=2, sort_keys=True) + "\n",
    }
    changes: Dict[str, object] = {}
    for path, content in files.items():
        with contextlib.suppress(OSError), open(path, "rb") as old:
            if old.read() == content.encode():
                continue
        changes[path] = f"{len(members)} nodes"
        if dry_run:
            continue
        try:
            os.makedirs(os.path.dirname(path), mode=0o755, exist_ok=True)
            # The agent may read it at any time.
            with atomic_open(path, "wb") as new:
                new.write(content.encode())
            os.chmod(path, 0o644)
        except OSError as error:
            raise ReadydError(f"cannot write {path}: {error}") from error
    return Outcome(changes, f"{role} has {len(members)} nodes")
