#!/usr/bin/python
"""The Ansible module readyd_rollout."""

from typing import Any, Dict

from ansible.module_utils.basic import AnsibleModule

# These resolve in the collection, and in the role alone.
from ..module_utils.readyd_node.agent import Agent  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.command import ReadydError  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.rollout import (  # type: ignore[misc, import-not-found]
    ask_others,
    check_drain,
    check_judging,
    check_not_held,
    examine,
    standing,
    way_back,
)

DOCUMENTATION = """
module: readyd_rollout
short_description: Answer the questions of the playbook rolling_update
description:
  - It changes nothing, and is for that playbook alone.
options:
  name:
    description: The role.
    required: true
  deployment:
    description: The deployment that is rolled out.
    required: true
  ask:
    description: How this host stands, whether other hosts are still ready, or how to go back.
    choices: [standing, others, way_back]
    required: true
  declared:
    description: With C(standing), that the run brings the role.
    type: bool
  drain:
    description: With C(standing), that the host must be able to ask its peers.
    type: bool
  rollback:
    description: With C(standing), that a stop would take the hosts back.
    type: bool
  trials:
    description: With C(standing), the trials to check.
    type: list
    elements: str
    default: []
  accept:
    description: With C(standing), the signals to check.
    type: list
    elements: str
  hosts:
    description: With C(others), each host's C(address) and C(key), by name.
    type: dict
  binary:
    description: The readyd program.
    default: readyd
  socket:
    description: The agent's control socket, if it is not the default one.
"""


def answer(agent: Agent, p: Dict[str, Any]) -> Dict[str, Any]:
    role, deployment = p["name"], p["deployment"]
    if p["ask"] == "others":
        return {"unconfirmed": ask_others(agent, role, deployment, p["hosts"])}
    if p["ask"] == "way_back":
        return {"way_back": way_back(agent, role, deployment)}
    check_judging(agent, p["trials"], p["accept"])
    statement = examine(agent, role, p["declared"] and not p["drain"])
    if p["rollback"]:
        check_not_held(agent, statement)
    stands = standing(agent, statement, deployment)
    if p["drain"] and stands in ("broken", "ready"):
        check_drain(agent, role)
    return {"standing": stands, "key": agent.identity()["key"] if agent.runs() else None}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"required": True},
            "deployment": {"required": True},
            "ask": {"choices": ["standing", "others", "way_back"], "required": True},
            "declared": {"type": "bool"},
            "drain": {"type": "bool"},
            "rollback": {"type": "bool"},
            "trials": {"type": "list", "elements": "str", "default": []},
            "accept": {"type": "list", "elements": "str"},
            "hosts": {"type": "dict"},
            "binary": {"default": "readyd"},
            "socket": {},
        },
        supports_check_mode=True,
    )
    try:
        result = answer(Agent("Ansible", module.params["binary"], module.params["socket"]), module.params)
    except ReadydError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, **result)


if __name__ == "__main__":
    main()
