# Sets readyd_broken on the hosts on which the readyd role `role` is not ready.
- name: Ask how the role stands
  readyd_role:
    name: "{{ role }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
    state: queried
  register: readyd_found

# A group would reorder groups.all, and so change a configuration that lists its hosts.
- name: Note the hosts that are broken
  ansible.builtin.set_fact:
    readyd_broken: true
  when:
    - readyd_found.statement is mapping
    - readyd_found.statement.state != "ready"
    # A host that an operator holds cannot become ready.
    - readyd_found.statement.hold.by | default("") != "hold" or readyd_found.statement.hold.why | default("") == "a rolling update"
