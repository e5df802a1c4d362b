# Updates hosts one at a time, broken ones first, and stops at the first that does not become ready.
#
#   ansible-playbook -i inventory rolling-update.yml \
#     -e target=web -e role=web -e release=1.4.2 -e deploy_tasks=$PWD/deploy.yml
#
# Optional: batch (1), drain (false), drain_timeout, hold, ready_timeout.
- name: Find the hosts that are broken
  # Ansible skips a play that has no hosts, and exits 0.
  hosts: "{{ target if readyd_targets else undef(hint='target matches no host, or none within --limit') }}"
  vars: &targets
    # The lookup cannot read --limit @FILE.
    readyd_limit: "{{ ansible_limit if '@' not in ansible_limit | default('@') else 'all' }}"
    readyd_targets: "{{ query('inventory_hostnames', target) | select('in', query('inventory_hostnames', readyd_limit)) | list }}"
  any_errors_fatal: true
  gather_facts: false
  tags: always
  tasks:
    - name: Refuse a release that YAML may have changed
      ansible.builtin.assert:
        that: release is string and release is match('[A-Za-z0-9._+:~@/=-]{1,128}\Z')
        fail_msg: release must be a deployment id, as text; in YAML put it in quotes, as in "1.10"
        quiet: true

    # The bool filter takes any other word, and an empty one, for false.
    - name: Refuse a mistyped drain or hold
      ansible.builtin.assert:
        that:
          - drain | default(false) | string | lower in ['true', 'yes', 'false', 'no']
          - hold | default(false) | string | lower in ['true', 'yes', 'false', 'no']
        fail_msg: drain must be true or false, and so must hold
        quiet: true

    - name: Refuse deploy_tasks that are not there
      ansible.builtin.assert:
        that: (deploy_tasks if deploy_tasks is abs else playbook_dir ~ '/' ~ deploy_tasks) is file
        fail_msg: deploy_tasks is no file; a relative path starts at the playbook's folder, so give an absolute one
        quiet: true

    - name: Ask each host
      ansible.builtin.import_role: {name: readyd, tasks_from: survey}

- name: Roll out a release
  hosts: "{{ readyd_first + readyd_targets | reject('in', readyd_first) | list }}"
  vars:
    <<: *targets
    # --list-hosts and --syntax-check have no hostvars.
    readyd_first: >-
      {{ readyd_targets | map('extract', hostvars) | selectattr('readyd_broken', 'defined')
         | map(attribute='inventory_hostname') | list if hostvars is defined else [] }}
    readyd_drains: "{{ drain | default(false) | bool }}"
    readyd_keys: "{{ readyd_config.role[role] | default({}) }}"
    readyd_holds: "{{ not readyd_drains and hold | default('notice' in readyd_keys or 'ports' in readyd_keys) | bool }}"
  # No sound host can be spared while another is broken, so those do not share a batch.
  serial: "{{ [1] * (readyd_first | length if readyd_drains else 0) + [batch | default(1, true)] | flatten }}"
  # Otherwise a play goes on for as long as one host of each batch survives.
  any_errors_fatal: true
  gather_facts: false

  pre_tasks:
    # any_errors_fatal misses a failure in a block that has "always".
    - name: Stop if an earlier host has failed
      ansible.builtin.assert:
        that: ansible_play_hosts == ansible_play_hosts_all
        fail_msg: "the update failed on {{ ansible_play_hosts_all | difference(ansible_play_hosts) | join(', ') }}"
        quiet: true

    # "meta: end_host" and its kin skip the gate, and are no failure.
    - name: Stop if an earlier host has skipped the gate
      vars:
        readyd_skipped: >-
          {{ ansible_play_hosts_all | reject('in', ansible_play_batch) | map('extract', hostvars)
             | selectattr('readyd_gate_due', 'defined') | selectattr('readyd_gate_due')
             | map(attribute='inventory_hostname') | list }}
      ansible.builtin.assert:
        that: readyd_skipped | length == 0
        fail_msg: >-
          the gate was skipped on {{ readyd_skipped | join(', ') }};
          deploy_tasks must not end the host, the batch or the play
        quiet: true

    - name: Note that the gate is still to come
      ansible.builtin.set_fact:
        readyd_gate_due: true

    - name: Leave, if the other hosts can spare this one
      readyd_role:
        <<: &agent
          name: "{{ role }}"
          binary: "{{ readyd_binary }}"
          socket: "{{ readyd_socket }}"
        state: drained
        unless_deployment: "{{ release }}"
        timeout: "{{ drain_timeout | default(omit) }}"
      when: readyd_drains | bool

    - name: Leave, and wait for the traffic to do so
      readyd_role:
        <<: *agent
        state: held
        why: a rolling update
        unless_deployment: "{{ release }}"
      register: readyd_left
      when: readyd_found.statement is mapping and readyd_holds | bool

    # New probes may fail on the old release, which would then not count as good.
    - name: Note how things stand
      readyd_role: &prepare
        <<: *agent
        state: prepared
        unless_deployment: "{{ release }}"
        if_running: true

  roles:
    - readyd

  tasks:
    - name: Let new probes note it too
      readyd_role: *prepare
      when: readyd_configured | default({}) is changed

    - name: Deploy the release
      ansible.builtin.include_tasks: "{{ deploy_tasks }}"

  # These follow the handlers, so a notified restart has happened by now.
  post_tasks:
    - name: Judge the release from now on
      readyd_role:
        <<: *agent
        state: begun
        deployment: "{{ release }}"
      register: readyd_begun

    - name: Return to service
      readyd_role:
        <<: *agent
        state: released
        only_drained: "{{ readyd_drains }}"
        why: a rolling update
      when: readyd_drains | bool or readyd_found.statement.hold is defined or readyd_left is changed

    - name: Wait until the role is ready
      readyd_role:
        <<: *agent
        state: ready
        deployment: "{{ release }}"
        timeout: "{{ ready_timeout | default(omit) }}"
        # A failure since this run's begin is this release's, and no repair is under way.
        fail_fast: "{{ readyd_begun is changed }}"

    - name: Note that the gate has passed
      ansible.builtin.set_fact:
        readyd_gate_due: false

- name: Confirm that no host has skipped the gate
  hosts: "{{ target }}"
  gather_facts: false
  any_errors_fatal: true
  tags: always
  tasks:
    - name: Fail if the gate was skipped
      ansible.builtin.assert:
        that: not readyd_gate_due | default(true)
        fail_msg: >-
          the gate was skipped on {{ inventory_hostname }};
          deploy_tasks must not end the host, the batch or the play, and --tags must not leave the gate out
        quiet: true
