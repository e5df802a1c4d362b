# Fails unless each service in readyd_compare is up, and no worse than when the role was applied.
- name: Compare the services with what ran before
  readyd_services:
    names: "{{ readyd_compare }}"
    compare: true
    trial: "{{ readyd_own_trial | default(readyd_trial) or omit }}"
    accept: "{{ readyd_own_accept | default(readyd_accept) or omit }}"
    config_dir: "{{ readyd_config_dir }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
  when: readyd_compare | length > 0
