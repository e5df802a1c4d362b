"""What a state can know of the others in its run."""

import fnmatch
import re
from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple

import salt.version

from readyd_node import ReadydError
from readyd_salt import init_script

Chunk = Mapping[str, Any]

_GATE = re.compile(r"readyd_\|-.*_\|-ready")


def _tag(chunk: Chunk) -> str:
    return "_|-".join(str(chunk[key]) for key in ("state", "__id__", "name", "fun"))


def _unit(name: object) -> str:
    return re.sub(r"\.service$", "", str(name))


class Run:
    """A run's states in their order, and the results so far."""

    def __init__(self, chunks: Sequence[Chunk], results: Mapping[str, Chunk], own: Chunk, test: bool) -> None:
        self._chunks, self._results, self._own, self._test = list(chunks), results, own, test

    def failed(self) -> List[str]:
        """Returns the ids of the states that have failed."""
        return [str(r.get("__id__", tag)) for tag, r in self._results.items() if r["result"] is False]

    def changed(self, after: int = -1) -> List[str]:
        """Returns the ids of other formulas' states that have changed something, after a place in the run."""
        ids = [
            str(result.get("__id__", tag))
            for tag, result in self._results.items()
            if result["changes"] and not tag.startswith("readyd_|-") and result.get("__run_num__", 0) > after
        ]
        return [name for name in ids if not name.startswith("readyd-")]

    def outran_gate(self) -> bool:
        """Tells whether a run with no failure has changed something after a gate, or may yet by listen."""
        gates = [r["__run_num__"] for tag, r in self._results.items() if _GATE.fullmatch(tag)]
        if not gates or self.failed():
            return False
        others = [chunk for chunk in self._chunks if chunk["state"] != "readyd"]
        listens = any(chunk.get("listen") or chunk.get("listen_in") for chunk in others)
        return bool(self.changed(after=-1 if listens else min(gates)))

    def unfinished(self) -> List[str]:
        """Returns the ids of parallel states that have no result yet, and of those that wait for one."""
        if not any(chunk.get("parallel") for chunk in self._chunks):
            return []
        ids, earlier = [], True
        for chunk in self._chunks:
            earlier = earlier and _tag(chunk) != _tag(self._own)
            result = self._results.get(_tag(chunk))
            if result is None:
                # Salt 3008 puts off a state whose requisite is a parallel one. Older ones wait there,
                # and have an earlier state without a result only if it requires this one.
                waiting = earlier and salt.version.__version_info__[0] >= 3008
            else:
                # Salt 3008 keeps no "proc", and only a dry run ends with None.
                waiting = "proc" in result or (result["result"] is None and not self._test)
                waiting = waiting and bool(chunk.get("parallel"))
            if waiting:
                ids.append(str(chunk["__id__"]))
        return ids

    def services(
        self, ignore: object, probes: object, systemd: bool
    ) -> Tuple[List[Dict[str, object]], List[str]]:
        """Returns each service that should be running, once, and notes on what the check cannot see."""
        if not isinstance(ignore, (list, tuple)):
            raise ReadydError("ignore must be a list of names or patterns")
        if not isinstance(probes, Mapping) or not all(isinstance(keys, Mapping) for keys in probes.values()):
            raise ReadydError("probes must map names of services to keys of the service probe")
        extra = {_unit(name): keys for name, keys in probes.items()}
        wanted, started, skipped = self._wanted([_unit(pattern) for pattern in ignore])

        found: List[Dict[str, object]] = []
        on_trust = []
        for name, chunk in sorted(wanted.items()):
            probe = {"type": "service", "name": name, **extra.get(name, {})}
            if not systemd and chunk.get("sig") and name not in extra:
                # That is how Salt itself looks for it.
                probe = {"type": "process", "cmdline": re.escape(chunk["sig"])}
            elif not systemd and "pidfile" not in probe:
                pidfile = init_script.pidfile(str(probe.get("script", f"/etc/init.d/{name}")))
                probe.update({"pidfile": pidfile} if pidfile else {})
                on_trust += [] if pidfile else [name]
            found.append({"name": name, "probe": probe, "started": name in started})
        notes = {
            "only an init script's word, with no pidfile to check it": on_trust,
            "not checked, since a condition skipped the state": sorted(set(skipped) - set(wanted)),
            "listen may restart these after the check, so use watch": self._listening(wanted),
            "probes names these, which are not checked": sorted(set(extra) - set(wanted)),
        }
        return found, [f"{note}: {', '.join(names)}" for note, names in notes.items() if names]

    def _wanted(self, ignore: List[str]) -> Tuple[Dict[str, Chunk], List[str], List[str]]:
        """Returns the services that the run leaves running, those it started, and those it skipped."""
        states = [
            (chunk, self._results.get(_tag(chunk), {}))
            for chunk in self._chunks
            if chunk["state"] == "service"
            and chunk["fun"] in ("running", "dead")
            and chunk["__id__"] != "readyd-service"
            and not any(fnmatch.fnmatchcase(_unit(chunk["name"]), pattern) for pattern in ignore)
        ]
        unfinished = self.unfinished()
        late = [str(c["__id__"]) for c, result in states if not result or str(c["__id__"]) in unfinished]
        if late:
            raise ReadydError(f"{', '.join(late)} must end before this check; tie them to it with require_in")

        wanted: Dict[str, Chunk] = {}
        started, skipped = [], []
        for chunk, result in sorted(states, key=lambda state: state[1].get("__run_num__", 0)):
            name = _unit(chunk["name"])
            # onlyif and unless leave the first mark, and requisites the second.
            if result.get("skip_watch") or (result["result"] and not result.get("__state_ran__", True)):
                skipped += [name] if chunk["fun"] == "running" else []
            elif chunk["fun"] == "dead":
                wanted.pop(name, None)
            else:
                wanted[name] = chunk
                started += [name] if result["changes"] else []
        return wanted, started, skipped

    def _listening(self, wanted: Mapping[str, Chunk]) -> List[str]:
        told: List[Optional[str]] = [
            target.get("service") if isinstance(target, Mapping) else target
            for chunk in self._chunks
            for target in chunk.get("listen_in") or []
        ]
        return [n for n, c in sorted(wanted.items()) if c.get("listen") or c["__id__"] in told or n in told]
