# Ansible's own error for an undefined variable prints the whole mapping, secrets included.
- name: Resolve the variables in readyd_config
  block:
    - name: Read readyd_config
      ansible.builtin.assert:
        that: readyd_config | to_json | length > 0
        quiet: true
      no_log: true
  rescue:
    - name: Name what is missing
      ansible.builtin.fail:
        msg: >-
          readyd_config cannot be resolved:
          {{ ansible_failed_result.msg | default('') | regex_search("('\w+' is undefined|has no attribute '\w+')")
             | default('one of its templates fails', true) }}

- name: Write the configuration and reload the agent
  readyd_config:
    # As one string, so that Ansible hides the whole and not each word of it.
    config: "{{ readyd_config | to_json }}"
    config_dir: "{{ readyd_config_dir }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
  register: readyd_configured
