"""What a state can know of the others in its run."""

import contextlib
import fnmatch
import os
import re
from typing import Any, Dict, List, Mapping, NamedTuple, Sequence, Tuple

import salt.payload
import salt.version

from readyd_node import ReadydError

Chunk = Mapping[str, Any]

_GATE = re.compile(r"readyd_\|-.*_\|-ready")


def _tag(chunk: Chunk) -> str:
    return "_|-".join(str(chunk[key]) for key in ("state", "__id__", "name", "fun"))


def _unit(name: object) -> str:
    return re.sub(r"\.service$", "", str(name))


def _names(target: object, chunk: Chunk) -> bool:
    """Tells whether a requisite's target, `ID` or `MODULE: ID`, is this state."""
    pairs = target.items() if isinstance(target, Mapping) else [(chunk["state"], target)]
    return any(
        module == chunk["state"] and name in (chunk["__id__"], chunk["name"]) for module, name in pairs
    )


def is_highstate(opts: Mapping[str, Any]) -> bool:
    """Tells whether this process runs only a highstate, which alone knows all of a node's services."""
    folder, jobs = f"{opts['cachedir']}/proc", []
    for name in os.listdir(folder) if os.path.isdir(folder) else []:
        # A job that ends takes its file along.
        with contextlib.suppress(FileNotFoundError), open(f"{folder}/{name}", "rb") as file:
            content = file.read()
            jobs += [salt.payload.loads(content)] if content else []
    own = [job for job in jobs if job.get("pid") == os.getpid()]
    if len(own) != 1 or own[0]["fun"] not in ("state.apply", "state.highstate"):
        return False
    # salt-call has its arguments among its options. Any that is no keyword names an SLS.
    arguments = own[0].get("arg", opts.get("arg", ["unknown"]))
    keywords = [list(a) if isinstance(a, dict) else re.findall(r"^(\w+)=", str(a)) for a in arguments]
    return all(keys and not {"mods", "exclude", "whitelist"} & set(keys) for keys in keywords)


class Found(NamedTuple):
    """The services that should be running, as `readyd services` reads them, and what the check cannot see."""

    services: List[Dict[str, object]]
    notes: List[str]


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
        """Tells whether a run with no failure has changed something after a gate."""
        gates = [r["__run_num__"] for tag, r in self._results.items() if _GATE.fullmatch(tag)]
        return bool(gates and not self.failed() and self.changed(after=min(gates)))

    def listeners(self) -> List[Chunk]:
        """Returns the states of other formulas that listen will run again, when all others have ended."""
        others = [chunk for chunk in self._chunks if chunk["state"] != "readyd"]
        changed = [chunk for chunk in self._chunks if self._results.get(_tag(chunk), {}).get("changes")]
        told = [target for chunk in changed for target in chunk.get("listen_in") or []]
        return [
            chunk
            for chunk in others
            if any(_names(target, chunk) for target in told)
            or any(_names(target, source) for target in chunk.get("listen") or [] for source in changed)
        ]

    def still_to_run(self) -> List[str]:
        """Returns the ids of other formulas' states that have not run yet."""
        due = [c for c in self._chunks if c["state"] != "readyd" and _tag(c) not in self._results]
        return [str(chunk["__id__"]) for chunk in due]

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

    def services(self, ignore: object, probes: object, compare: object) -> Found:
        """Returns each service that the run leaves running, once, and those to compare."""
        wanted, started, restarted, skipped = self._wanted(_list("ignore", ignore))
        compared = _list("compare", compare)
        found = [
            {
                **self._service(name, probes, compared),
                "started": name in started,
                "restarted": name in restarted,
            }
            for name in sorted({*wanted, *compared})
        ]
        notes = {
            "not checked, since a condition skipped the state": set(skipped) - {*wanted, *compared},
            "probes names these, which are not checked": set(_probes(probes)) - {*wanted, *compared},
        }
        return Found(found, [f"{note}: {', '.join(sorted(names))}" for note, names in notes.items() if names])

    def compared(self, probes: object, compare: object) -> List[Dict[str, object]]:
        """Returns the services to compare, before any state has run."""
        names = _list("compare", compare)
        return [self._service(name, probes, names) for name in sorted(set(names))]

    def _service(self, name: str, probes: object, compared: List[str]) -> Dict[str, object]:
        probe = dict(_probes(probes).get(name, {}))
        own = [c for c in self._chunks if c["state"] == "service" and _unit(c["name"]) == name]
        signatures = [chunk["sig"] for chunk in own if chunk.get("sig")]
        if signatures and not probe and not os.path.isdir("/run/systemd/system"):
            # That is how Salt itself looks for it.
            probe = {"type": "process", "cmdline": re.escape(signatures[0])}
        own_keys: List[str] = [] if "type" in probe else ["pidfile", "script"]
        paths = {key: probe.pop(key) for key in own_keys if key in probe}
        return {"name": name, "compare": name in compared, "probe": probe, **paths}

    def restarted_by_listen(self) -> List[str]:
        """Returns the services that listen will restart."""
        return [_unit(chunk["name"]) for chunk in self.listeners() if chunk["state"] == "service"]

    def _wanted(self, ignore: List[str]) -> Tuple[Dict[str, Chunk], List[str], List[str], List[str]]:
        """Returns the services that the run leaves running, and those it started, restarted and skipped."""
        states = [
            (chunk, self._results.get(_tag(chunk), {}))
            for chunk in self._chunks
            if chunk["state"] == "service"
            and chunk["fun"] in ("running", "dead")
            and chunk["__id__"] not in ("readyd-service", "readyd-revive")
            and not any(fnmatch.fnmatchcase(_unit(chunk["name"]), pattern) for pattern in ignore)
        ]
        unfinished = self.unfinished()
        late = [str(c["__id__"]) for c, result in states if not result or str(c["__id__"]) in unfinished]
        if late:
            raise ReadydError(f"{', '.join(late)} must end before this check; tie them to it with require_in")

        wanted: Dict[str, Chunk] = {}
        started, restarted, skipped = [], [], []
        for chunk, result in sorted(states, key=lambda state: state[1].get("__run_num__", 0)):
            name = _unit(chunk["name"])
            # onlyif and unless leave the first mark, and requisites the second.
            if result.get("skip_watch") or (result["result"] and not result.get("__state_ran__", True)):
                skipped += [name] if chunk["fun"] == "running" else []
            elif chunk["fun"] == "dead":
                wanted.pop(name, None)
            else:
                wanted[name] = chunk
                # Only the words tell a watch's restart or reload from the start of a service that was down.
                if result["changes"] and re.search("restarted|reloaded", str(result["comment"])):
                    restarted.append(name)
                elif result["changes"].get(chunk["name"]):
                    started.append(name)
        return wanted, started, restarted, skipped


def _list(what: str, names: object) -> List[str]:
    if not isinstance(names, (list, tuple)):
        raise ReadydError(f"{what} must be a list of names")
    return [_unit(name) for name in names]


def _probes(probes: object) -> Dict[str, Mapping[str, object]]:
    if not isinstance(probes, Mapping) or not all(isinstance(keys, Mapping) for keys in probes.values()):
        raise ReadydError("probes must map names of services to keys of the service probe")
    return {_unit(name): keys for name, keys in probes.items()}
