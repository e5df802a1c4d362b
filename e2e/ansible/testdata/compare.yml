- hosts: all
  gather_facts: false
  vars:
    readyd_config: {}
    readyd_compare: [shop]
  roles: [readyd]
  tasks:
    - ansible.builtin.import_tasks: unit.yml
  post_tasks:
    - ansible.builtin.import_role: {name: readyd, tasks_from: compare}
