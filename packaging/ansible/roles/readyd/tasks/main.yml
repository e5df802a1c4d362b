- name: Install readyd from a repository
  ansible.builtin.package:
    name: "{{ readyd_package }}"
  register: readyd_installed
  when: readyd_package is truthy(convert_bool=true) and not readyd_package_file

- name: Install readyd from a file
  ansible.builtin.include_tasks: package_file.yml
  when: readyd_package_file is truthy

- name: Configure readyd
  ansible.builtin.include_tasks: configure.yml
  # Unlike "is defined", this holds also when the mapping uses an undefined variable.
  when: query('ansible.builtin.varnames', '^readyd_config$') | length > 0

- name: Run the agent
  ansible.builtin.service:
    name: "{{ readyd_service }}"
    state: started
    enabled: true
  when:
    - readyd_service is truthy(convert_bool=true)
    # In check mode a new package has not brought its service.
    - not (ansible_check_mode and (readyd_installed is changed or readyd_copied | default({}) is changed))

- name: Note how the services to compare stand
  readyd_services:
    names: "{{ readyd_compare }}"
    compare: true
    prepare: true
    config_dir: "{{ readyd_config_dir }}"
    binary: "{{ readyd_binary }}"
    socket: "{{ readyd_socket }}"
  when: readyd_compare | length > 0
