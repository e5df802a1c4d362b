#!/usr/bin/python
"""The Ansible module readyd_role."""

from typing import Any, Dict, Set

from ansible.module_utils.basic import AnsibleModule

# These resolve in the collection, and in the role alone.
from ..module_utils.readyd_node.agent import ANY, Agent, Outcome  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.command import ReadydError  # type: ignore[misc, import-not-found]

DOCUMENTATION = """
module: readyd_role
short_description: Prepare, begin, mark, await, drain, hold or release a role of readyd
description:
  - Each state is safe to repeat. C(ready) checks on every run, and never reports a change.
options:
  name:
    description: The role.
    required: true
  state:
    description: What must hold for the task to succeed.
    choices: [prepared, begun, marked, ready, drained, held, released, queried]
    required: true
  deployment:
    description:
      - The deployment id, as text. C(begun) needs it; C(marked) and C(ready) refuse any other.
    type: raw
    default: "*"
  deadline:
    description: With C(begun), how long the role has to become ready.
  force:
    description: With C(begun), start over even if the deployment is the current one.
    type: bool
  probe:
    description: With C(marked), the mark probe.
  timeout:
    description: With C(ready) and C(drained), when to give up.
  max_age:
    description: With C(ready), accept evidence this old.
  fail_fast:
    description: With C(ready), give up at once on a role that has already failed.
    type: bool
  unless_deployment:
    description: With C(prepared), C(drained) and C(held), do nothing if the role is in this deployment.
    type: raw
  if_running:
    description: With C(prepared), do nothing if no agent has the role yet.
    type: bool
  why:
    description: With C(held), the text to publish. With C(released), keep a hold that has another.
  with_peers:
    description: With C(drained), the peers that leave at the same time.
    type: list
    elements: str
  only_drained:
    description: With C(released), keep a hold that no drain made.
    type: bool
  binary:
    description: The readyd program.
    default: readyd
  socket:
    description: The agent's control socket, if it is not the default one.
"""

EXAMPLES = """
- readyd_role: {name: web, state: begun, deployment: "1.4.2"}
- readyd_role: {name: web, state: ready, deployment: "1.4.2", timeout: 2m}
"""

RETURN = """
statement:
  description: The role's statement, without the JWS and the probes' output. In check mode it may be null.
  returned: success
  type: dict
"""

OPTIONS_OF: Dict[str, Set[str]] = {
    "prepared": {"unless_deployment", "if_running"},
    "begun": {"deployment", "deadline", "force"},
    "marked": {"deployment", "probe"},
    "ready": {"deployment", "timeout", "max_age", "fail_fast"},
    "drained": {"unless_deployment", "with_peers", "timeout"},
    "held": {"unless_deployment", "why"},
    "released": {"only_drained", "why"},
    "queried": set(),
}


def apply(agent: Agent, p: Dict[str, Any]) -> Outcome:
    role, state = p["name"], p["state"]
    for option in sorted(set().union(*OPTIONS_OF.values()) - OPTIONS_OF[state]):
        if p[option] not in (None, ANY):
            raise ReadydError(f"{option} has no meaning with state {state}")
    if state == "queried":
        return Outcome({}, "", agent.peek(role))
    if state == "prepared":
        return agent.prepare(role, p["unless_deployment"], bool(p["if_running"]))
    if state == "held":
        return agent.hold(role, p["why"], p["unless_deployment"])
    if state == "begun":
        return agent.begin(role, p["deployment"], p["deadline"], bool(p["force"]))
    if state == "marked":
        return agent.mark(role, p["probe"], p["deployment"])
    if state == "drained":
        return agent.drain(role, p["unless_deployment"], p["with_peers"], p["timeout"])
    if state == "released":
        return agent.release(role, bool(p["only_drained"]), p["why"])
    return agent.wait(
        role, p["deployment"], timeout=p["timeout"], max_age=p["max_age"], fail_fast=p["fail_fast"]
    )


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"required": True},
            "state": {"choices": list(OPTIONS_OF), "required": True},
            # As "str", Ansible would turn the number 1.10 into "1.1".
            "deployment": {"type": "raw", "default": ANY},
            "unless_deployment": {"type": "raw"},
            "if_running": {"type": "bool"},
            "why": {},
            "deadline": {},
            "force": {"type": "bool"},
            "probe": {},
            "timeout": {},
            "max_age": {},
            "fail_fast": {"type": "bool"},
            "with_peers": {"type": "list", "elements": "str"},
            "only_drained": {"type": "bool"},
            "binary": {"default": "readyd"},
            "socket": {},
        },
        supports_check_mode=True,
    )
    try:
        outcome = apply(
            Agent(module.params["binary"], module.params["socket"], module.check_mode), module.params
        )
    except ReadydError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(outcome.changes), msg=outcome.comment, statement=outcome.statement)


if __name__ == "__main__":
    main()
