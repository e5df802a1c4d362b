#!/usr/bin/python
"""The Ansible module readyd_services."""

from ansible.module_utils.basic import AnsibleModule

# These resolve in the collection, and in the role alone.
from ..module_utils.readyd_node.agent import Agent  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.command import ReadydError  # type: ignore[misc, import-not-found]
from ..module_utils.readyd_node.services import verify_services  # type: ignore[misc, import-not-found]

DOCUMENTATION = """
module: readyd_services
short_description: Verify that services are up and stay up, with no role written
description:
  - Runs C(readyd services), which keeps a role for each in C(conf.d/ansible-services.toml).
options:
  names:
    description: The units or init scripts.
    type: list
    elements: str
    required: true
  compare:
    description: Also judge each change of them against what ran before it.
    type: bool
  prepare:
    description: With C(compare), before the change. Note how they stand, and verify nothing.
    type: bool
  prune:
    description: Stop watching the services that are not named.
    type: bool
  settle:
    description: How long a service must stay up after a start.
  timeout:
    description: How long a service has to come up.
  trial:
    description: With C(compare), how long a change is watched.
  accept:
    description: With C(compare), the signals whose change is meant.
    type: list
    elements: str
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
- readyd_services: {names: [nginx, shop]}
"""


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "names": {"type": "list", "elements": "str", "required": True},
            "compare": {"type": "bool"},
            "prepare": {"type": "bool"},
            "prune": {"type": "bool"},
            "settle": {},
            "timeout": {},
            "trial": {},
            "accept": {"type": "list", "elements": "str"},
            "config_dir": {"type": "path", "default": "/etc/readyd"},
            "binary": {"default": "readyd"},
            "socket": {},
        },
        supports_check_mode=True,
    )
    flags = dict(module.params)
    agent = Agent("Ansible", flags.pop("binary"), flags.pop("socket"), module.check_mode)
    services = [{"name": name} for name in flags.pop("names")]
    try:
        outcome = verify_services(agent, flags.pop("config_dir"), services, **flags)
    except ReadydError as error:
        module.fail_json(msg=str(error))
    for warning in outcome.warnings:
        module.warn(warning)
    module.exit_json(changed=bool(outcome.changes), msg=outcome.comment)


if __name__ == "__main__":
    main()
