# The release logs its start before the begin, so only a prepare lets the log probe see that.
- name: Note whether the host is out of service
  ansible.builtin.shell: >-
    {{ readyd_binary }} status web --json --socket {{ readyd_socket }} > {{ home }}/seen;
    echo started {{ release }} >> {{ home }}/log
