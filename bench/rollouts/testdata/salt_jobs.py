"""Counts the jobs of readyd.rolled. The orchestration is the real one, and the minions are stand-ins.

Usage: salt_jobs.py MINIONS, with packaging/salt/_utils on PYTHONPATH.
"""

import collections
import sys
from typing import Any, Counter, Dict, List

from readyd_salt.cluster import Cluster, Plan

jobs: Counter[str] = collections.Counter()
returns: Counter[str] = collections.Counter()
PASSED = {"result": True, "changes": {}, "comment": "", "statement": {"state": "ready"}}


def publish(target: List[str], function: str, **_: object) -> Dict[str, Dict[str, Any]]:
    jobs[function] += 1
    returns[function] += len(target)
    return {name: {"ret": answer(name, function)} for name in target}


def answer(name: str, function: str) -> Dict[str, Any]:
    if function == "state.sls":
        return {"readyd_|-readyd-ready-web_|-web_|-ready": PASSED}
    if function == "readyd.member":
        fields = dict.fromkeys(("id", "key", "address", "listener"), name)
        return {**PASSED, **fields, "known": [], "standing": "ready", "deployment": "2"}
    return PASSED


Cluster(publish, Plan("web", "web", "2"), test=False).roll([f"web{i}" for i in range(int(sys.argv[1]))], True)
print(sum(jobs.values()), jobs["readyd.ready"], returns["readyd.ready"])
