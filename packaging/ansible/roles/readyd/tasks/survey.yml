# Puts the hosts on which the readyd role `role` is not ready into the group readyd_broken.
- name: Ask how the role stands
  readyd_role:
    name: "{{ role }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
    state: queried
  register: readyd_found

- name: Note the hosts that are broken
  ansible.builtin.group_by:
    key: readyd_broken
  changed_when: false
  when:
    - readyd_found.statement is mapping
    - readyd_found.statement.state != "ready"
    # A host that an operator holds cannot become ready.
    - readyd_found.statement.hold.by | default("") != "hold" or readyd_found.statement.hold.why | default("") == "a rolling update"
