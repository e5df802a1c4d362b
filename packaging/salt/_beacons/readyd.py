"""Fires ``salt/beacon/MINION/readyd/ROLE/STATE`` when a role's verdict changes.

.. code-block:: yaml

    beacons:
      readyd:
        - roles: [web]

A beacon runs in the minion's main loop, so this one never waits: it sends a
request at one tick, and reads what has arrived at the next.
"""

import json
import os
import socket
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

__salt__: Dict[str, Callable[..., Any]]
__context__: Dict[str, Any]

Event = Dict[str, Any]

_PATIENCE = 10  # seconds
_OPTIONS = {"roles", "interval", "enabled", "disable_during_state_run", "beacon_module", "run_once"}


def validate(config: object) -> Tuple[bool, str]:
    """Checks the beacon's configuration."""
    if not isinstance(config, list) or not all(isinstance(item, dict) for item in config):
        return False, "Configuration for the readyd beacon must be a list of mappings, or []."
    options = _merged(config)
    unknown = sorted(str(key) for key in options if key not in _OPTIONS and key != "_beacon_name")
    if unknown:
        return False, f"The readyd beacon has no option {', '.join(unknown)}; its own is roles."
    roles = options.get("roles", [])
    if not isinstance(roles, list) or not all(isinstance(role, str) for role in roles):
        return False, "The roles of the readyd beacon must be a list of names."
    return True, "Valid beacon configuration"


def beacon(config: List[Dict[str, Any]]) -> List[Event]:
    """Returns an event for each role whose verdict differs from the last one seen."""
    options = _merged(config)
    watcher = __context__.setdefault(_key(options), _Watcher())
    events = watcher.tick(__salt__["config.get"]("readyd:socket", None) or "/run/readyd/readyd.sock")
    return [event for event in events if event["role"] in (options.get("roles") or [event["role"]])]


def close(config: List[Dict[str, Any]]) -> None:
    """Drops the request in flight, whose answer would be stale by the next tick."""
    watcher = __context__.get(_key(_merged(config)))
    if watcher:
        watcher.hang_up()


def _merged(config: List[Dict[str, Any]]) -> Dict[str, Any]:
    return {key: value for item in config for key, value in item.items()}


def _key(options: Dict[str, Any]) -> str:
    return f"readyd.beacon.{options.get('_beacon_name')}"


class _Request:
    """A GET of all statements that never blocks."""

    def __init__(self, path: str) -> None:
        self._received = b""
        self._deadline = time.monotonic() + _PATIENCE
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.setblocking(False)
            self.socket.connect(path)
            # With HTTP/1.0 the body is not chunked, and ends with the connection.
            self.socket.sendall(f"GET /v1/roles?nonce={os.urandom(16).hex()} HTTP/1.0\r\n\r\n".encode())
        except OSError:
            self.socket.close()
            raise

    def statements(self) -> Optional[List[Event]]:
        """Returns None while the answer is incomplete."""
        try:
            for data in iter(lambda: self.socket.recv(1 << 16), b""):
                self._received += data
                self._deadline = time.monotonic() + _PATIENCE
        except BlockingIOError:
            if time.monotonic() < self._deadline:
                return None
            raise TimeoutError(f"no answer within {_PATIENCE} s") from None
        head, _, body = self._received.partition(b"\r\n\r\n")
        if head.split()[1:2] != [b"200"]:
            raise ValueError("the answer was not 200 OK")
        statements: List[Event] = json.loads(body.decode())
        return statements


class _Watcher:
    """Remembers the last verdict of each role."""

    def __init__(self) -> None:
        self._request: Optional[_Request] = None
        self._last: Dict[str, Event] = {}

    def tick(self, path: str) -> List[Event]:
        events = []
        try:
            statements = self._request.statements() if self._request else None
            if statements is not None:
                self.hang_up()
                events += self._answered(statements)
            self._request = self._request or _Request(path)
        except (OSError, ValueError) as error:
            self.hang_up()
            for role in list(self._last):
                events += self._lost(role, "unknown", "unreachable", f"{path}: {error}")
        return events

    def hang_up(self) -> None:
        if self._request:
            self._request.socket.close()
        self._request = None

    def _answered(self, statements: List[Event]) -> List[Event]:
        events = []
        for statement in statements:
            # No probes and no JWS: on the control socket both carry what scripts printed.
            verdict = {
                key: statement[key] for key in ("state", "reason", "deployment", "leaving", "sequence")
            }
            verdict.update(node=statement["node"]["id"], cause=statement.get("cause", ""))
            events += self._note(statement["role"], verdict)
        for role in sorted(self._last.keys() - {statement["role"] for statement in statements}):
            events += self._lost(role, "pending", "removed", "the role left the configuration")
            del self._last[role]
        return events

    def _lost(self, role: str, state: str, reason: str, cause: str) -> List[Event]:
        return self._note(role, {**self._last[role], "state": state, "reason": reason, "cause": cause})

    def _note(self, role: str, verdict: Event) -> List[Event]:
        last = self._last.get(role, {})
        self._last[role] = verdict
        if all(last.get(key) == verdict[key] for key in ("state", "reason", "sequence", "node")):
            return []
        return [{"tag": f"{role}/{verdict['state']}", "role": role, "previous": last.get("state"), **verdict}]
