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
  trial:
    description: With C(begun), this deployment's trial, in place of the role's.
  accept:
    description: With C(begun), the signals whose change is meant.
    type: list
    elements: str
  force:
    description: With C(begun), start over even if the deployment is the current one.
    type: bool
  probe:
    description: With C(marked), the mark probe.
  timeout:
    description: With C(ready), C(drained) and C(prepared), when to give up.
  max_age:
    description: With C(ready), accept evidence this old.
  fail_fast:
    description: With C(ready), give up at once on a role that has already failed.
    type: bool
  no_restarts:
    description: With C(ready), fail if a service has restarted since the deployment was first ready.
    type: bool
  take_out:
    description: With C(prepared), also take the role out of service until C(begun).
    type: bool
  must_drain:
    description: With C(prepared), the same, but refuse a role that has no drain table.
    type: bool
  unless_deployment:
    description: With C(prepared), C(drained) and C(held), do nothing if the role is in this deployment.
    type: raw
  if_running:
    description: With C(prepared), do nothing if no agent has the role yet.
    type: bool
  why:
    description: With C(held), the text to publish.
  with_peers:
    description: With C(drained), the peers that leave at the same time.
    type: list
    elements: str
  only_drained:
    description: With C(released), undo C(drained) but not C(held).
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
    "prepared": {"unless_deployment", "if_running", "take_out", "must_drain", "timeout"},
    "begun": {"deployment", "deadline", "trial", "accept", "force"},
    "marked": {"deployment", "probe"},
    "ready": {"deployment", "timeout", "max_age", "fail_fast", "no_restarts"},
    "drained": {"unless_deployment", "with_peers", "timeout"},
    "held": {"unless_deployment", "why"},
    "released": {"only_drained"},
    "queried": set(),
}


def apply(agent: Agent, p: Dict[str, Any]) -> Outcome:
    role, state = p["name"], p["state"]
    for option in sorted(set().union(*OPTIONS_OF.values()) - OPTIONS_OF[state]):
        if p[option] not in (None, ANY):
            raise ReadydError(f"{option} has no meaning with state {state}")
    options = {option: p[option] for option in OPTIONS_OF[state]}
    if state == "queried":
        return Outcome({}, "", agent.peek(role))
    if state == "prepared":
        return agent.prepare(role, **options)
    if state == "held":
        return agent.hold(role, **options)
    if state == "begun":
        return agent.begin(role, **options)
    if state == "marked":
        return agent.mark(role, **options)
    if state == "drained":
        return agent.drain(role, **options)
    if state == "released":
        return agent.release(role, **options)
    return agent.wait(role, **options)


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"required": True},
            "state": {"choices": list(OPTIONS_OF), "required": True},
            # As "str", Ansible would turn the number 1.10 into "1.1".
            "deployment": {"type": "raw", "default": ANY},
            "unless_deployment": {"type": "raw"},
            "if_running": {"type": "bool"},
            "take_out": {"type": "bool"},
            "must_drain": {"type": "bool"},
            "why": {},
            "deadline": {},
            "trial": {},
            "accept": {"type": "list", "elements": "str"},
            "force": {"type": "bool"},
            "probe": {},
            "timeout": {},
            "max_age": {},
            "no_restarts": {"type": "bool"},
            "fail_fast": {"type": "bool"},
            "with_peers": {"type": "list", "elements": "str"},
            "only_drained": {"type": "bool"},
            "binary": {"default": "readyd"},
            "socket": {},
        },
        supports_check_mode=True,
    )
    agent = Agent("Ansible", module.params["binary"], module.params["socket"], module.check_mode)
    try:
        outcome = apply(agent, module.params)
    except ReadydError as error:
        module.fail_json(msg=str(error))
    for warning in outcome.warnings:
        module.warn(warning)
    module.exit_json(changed=bool(outcome.changes), msg=outcome.comment, statement=outcome.statement)


if __name__ == "__main__":
    main()
