# Updates hosts one at a time, and stops at the first that does not become ready.
#
#   ansible-playbook -i inventory rolling-update.yml \
#     -e target=web -e role=web -e release=1.4.2 -e deploy_tasks=$PWD/deploy.yml
#
# Optional: batch (1), drain (false), drain_timeout, ready_timeout (5m).
- name: Roll out a release
  # Ansible skips a play that has no hosts, and exits 0.
  hosts: "{{ target if readyd_targets else undef(hint='target matches no host, or none within --limit') }}"
  vars:
    # The lookup cannot read --limit @FILE.
    readyd_limit: "{{ ansible_limit if '@' not in ansible_limit | default('@') else 'all' }}"
    readyd_targets: "{{ query('inventory_hostnames', target) | intersect(query('inventory_hostnames', readyd_limit)) }}"
  serial: "{{ batch | default(1, true) }}"
  # Otherwise a play goes on for as long as one host of each batch survives.
  any_errors_fatal: true
  gather_facts: false
  module_defaults:
    readyd_role:
      name: "{{ role }}"
      binary: "{{ readyd_binary }}"
      socket: "{{ readyd_socket }}"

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
          {% for host in ansible_play_hosts_all
             if host not in ansible_play_batch and hostvars[host].readyd_gate_due | default(false) %}
          {{ host }}
          {% endfor %}
      ansible.builtin.assert:
        that: not readyd_skipped | trim
        fail_msg: >-
          the gate was skipped on {{ readyd_skipped.split() | join(', ') }};
          deploy_tasks must not end the host, the batch or the play
        quiet: true

    - name: Note that the gate is still to come
      ansible.builtin.set_fact:
        readyd_gate_due: true

    - name: Refuse a release that YAML may have changed
      ansible.builtin.assert:
        that: release is string and release is match('[A-Za-z0-9._+:~@/=-]{1,128}\Z')
        fail_msg: release must be a deployment id, as text; in YAML put it in quotes, as in "1.10"
        quiet: true

    # The bool filter takes any other word, and an empty one, for false.
    - name: Refuse a mistyped drain
      ansible.builtin.assert:
        that: drain | default(false) | string | lower in ['true', 'yes', 'false', 'no']
        fail_msg: drain must be true or false
        quiet: true

    - name: Leave, if the other hosts can spare this one
      readyd_role:
        state: drained
        unless_deployment: "{{ release }}"
        timeout: "{{ drain_timeout | default(omit) }}"
      when: drain | default(false) | bool

  roles:
    - readyd

  tasks:
    - name: Deploy the release
      ansible.builtin.include_tasks: "{{ deploy_tasks }}"

  # These follow the handlers, so a notified restart has happened by now.
  post_tasks:
    - name: Judge the release from now on
      readyd_role:
        state: begun
        deployment: "{{ release }}"
      register: readyd_begun

    - name: Return to service
      readyd_role:
        state: released
        only_drained: true
      when: drain | default(false) | bool

    - name: Wait until the role is ready
      readyd_role:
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
