# For the rolling update: fails on a host that could not be judged, and notes how each other one stands.
- name: Ask how the role stands
  readyd_rollout:
    name: "{{ role }}"
    deployment: "{{ release }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
    ask: standing
    declared: "{{ role in readyd_config.role | default({}) or new_role | default(false) | bool }}"
    drain: "{{ drain | default(false) | bool }}"
    rollback: "{{ rollback | default(false) | bool }}"
    trials: ["{{ trial | default(readyd_trial) }}", "{{ canary_trial | default('') }}"]
    accept: "{{ accept | default(readyd_accept) }}"
  register: readyd_found

# Groups would reorder groups.all, and so change a configuration that lists its hosts.
- name: Note it
  ansible.builtin.set_fact:
    readyd_standing: "{{ readyd_found.standing }}"
    readyd_passed: "{{ readyd_found.standing == 'done' }}"
    readyd_gate_due: false
    readyd_failure: ""
    # Another host's task cannot see this one's role defaults.
    readyd_contact:
      address: "{{ readyd_address }}"
      key: "{{ readyd_found.key }}"
      binary: "{{ readyd_binary }}"
      socket: "{{ readyd_socket }}"
