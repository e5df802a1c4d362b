# This is in a folder of its own, since the group_vars beside the other playbooks would make the connection local.
- hosts: all
  gather_facts: false
  vars:
    readyd_compare: [shop]
  roles: [readyd]
  tasks:
    - ansible.builtin.import_tasks: unit.yml
  post_tasks:
    - ansible.builtin.import_role: {name: readyd, tasks_from: compare}
