#!/usr/bin/python
"""The Ansible module readyd_config."""

import json

from ansible.module_utils.basic import AnsibleModule

# These resolve in the collection, and in the role alone.
from ..module_utils.readyd_node.agent import Agent  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.command import ReadydError  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.dropin import configure, unconfigure  # type: ignore[misc, import-not-found]

DOCUMENTATION = """
module: readyd_config
short_description: Keep one of readyd's configuration files
description:
  - Writes a mapping as TOML if readyd finds it valid together with the other files, and reloads the agent.
  - A diff names the keys that differ, and shows no value.
options:
  config:
    description:
      - The tables C(agent), C(role) and C(report).
      - Pass it through C(to_json), or Ansible masks each of its values wherever they occur in a message.
      - It is required, unless the state is C(absent).
    type: json
  state:
    description: Whether the file should exist.
    choices: [present, absent]
    default: present
  name:
    description: The file is C(conf.d/NAME.toml).
    default: ansible
  config_dir:
    description: The folder that the agent reads.
    type: path
    default: /etc/readyd
  binary:
    description: The readyd program.
    default: readyd
  socket:
    description: The agent's control socket, if it is not the default one.
"""

EXAMPLES = """
- readyd_config:
    name: shop
    config: "{{ shop_probes | to_json }}"
"""

RETURN = """
changes:
  description: Each key that differs, with C(added), C(changed) or C(removed).
  returned: success
  type: dict
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "config": {"type": "json", "no_log": True},
            "state": {"choices": ["present", "absent"], "default": "present"},
            "name": {"default": "ansible"},
            "config_dir": {"type": "path", "default": "/etc/readyd"},
            "binary": {"default": "readyd"},
            "socket": {},
        },
        required_if=[("state", "present", ["config"])],
        supports_check_mode=True,
    )
    params = module.params
    try:
        config = json.loads(params["config"] or "null")
    except ValueError:
        module.fail_json(msg="config must be a mapping, or one that went through to_json")
    agent = Agent("Ansible", params["binary"], params["socket"], module.check_mode)
    try:
        if params["state"] == "absent":
            outcome = unconfigure(agent, params["config_dir"], params["name"])
        else:
            outcome = configure(agent, params["config_dir"], params["name"], config)
    except ReadydError as error:
        module.fail_json(msg=str(error))
    diff = {"prepared": "".join(f"{key}: {how}\n" for key, how in outcome.changes.items())}
    module.exit_json(changed=bool(outcome.changes), msg=outcome.comment, changes=outcome.changes, diff=diff)


if __name__ == "__main__":
    main()
