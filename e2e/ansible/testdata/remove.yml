- hosts: web1
  gather_facts: false
  roles:
    - {role: readyd, when: false}
  tasks:
    - readyd_config:
        state: absent
        binary: "{{ readyd_binary }}"
        socket: "{{ readyd_socket }}"
        config_dir: "{{ readyd_config_dir }}"
      # The second time changes nothing.
      with_sequence: count=2
