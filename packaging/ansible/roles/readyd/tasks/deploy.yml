# For the rolling update: takes a host to the deployment readyd_release, or fails.
- name: Note that the gate is still to come
  ansible.builtin.set_fact:
    readyd_gate_due: true

# This precedes the configuration, as new probes may fail on the old release, which would then not count as good.
- name: Start the deployment, and leave service if the role asks for that
  readyd_role:
    <<: &agent
      name: "{{ role }}"
      binary: "{{ readyd_binary }}"
      socket: "{{ readyd_socket }}"
    state: prepared
    unless_deployment: "{{ readyd_release }}"
    if_running: "{{ not readyd_drains | bool }}"
    take_out: "{{ readyd_holds }}"
    must_drain: "{{ readyd_drains }}"
    timeout: "{{ drain_timeout | default(omit) }}"
  register: readyd_started

- name: Install and configure readyd
  ansible.builtin.import_tasks: main.yml
  when: not readyd_going_back

- name: Start it again for new probes, or for an agent that has only just come
  readyd_role:
    <<: *agent
    state: prepared
    unless_deployment: "{{ readyd_release }}"
    if_running: true
    take_out: "{{ readyd_holds | bool and readyd_started.statement is not mapping }}"
  when: readyd_configured | default({}) is changed or readyd_started.statement is not mapping

# On a host that has it already, the tasks would restart a service that is in the pool, and nothing would judge that.
- name: Deploy the release
  ansible.builtin.include_tasks: "{{ deploy_tasks if deploy_tasks is abs else playbook_dir ~ '/' ~ deploy_tasks }}"
  when: readyd_started is changed or readyd_started.statement is not mapping

- name: Run the restarts that it asked for
  ansible.builtin.meta: flush_handlers

- name: Finish the deployment, and return to service
  readyd_role:
    <<: *agent
    state: begun
    deployment: "{{ readyd_release }}"
    trial: "{{ readyd_own_trial or omit }}"
    accept: "{{ readyd_own_accept or omit }}"
  register: readyd_begun

- name: Wait until the role is ready
  readyd_role:
    <<: *agent
    state: ready
    deployment: "{{ readyd_release }}"
    timeout: "{{ ready_timeout | default(omit) }}"
    # A failure since this run's begin is this release's, and no repair is under way.
    fail_fast: "{{ readyd_begun is changed }}"
  register: readyd_ready
