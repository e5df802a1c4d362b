- hosts: web1
  gather_facts: false
  module_defaults:
    readyd_role: {name: awkward, binary: "{{ readyd_binary }}", socket: "{{ readyd_socket }}"}
  roles:
    - {role: readyd, when: false}
  tasks:
    - readyd_role: {state: begun, deployment: "7"}
    - readyd_role: {state: marked, probe: migrated, deployment: "7"}
    - readyd_role: {state: ready, deployment: "7"}
    # The second time changes nothing.
    - readyd_role: {state: marked, probe: migrated, deployment: "7"}
    - readyd_role: {name: once, state: ready, max_age: 1h, timeout: 10}
    - readyd_role: "{{ item }}"
      loop: "{{ refused | default([]) }}"
