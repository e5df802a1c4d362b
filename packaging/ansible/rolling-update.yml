# Updates hosts in batches, and stops at the first that does not become ready, or no longer is.
#
#   ansible-playbook -i inventory rolling-update.yml \
#     -e target=web -e role=web -e release=1.4.2 -e deploy_tasks=$PWD/deploy.yml
#
# docs/ansible.md has the optional variables.
- name: Check every host before any is changed
  # Ansible skips a play that has no hosts, and exits 0.
  hosts: "{{ target if readyd_targets else undef(hint='target matches no host, or none within --limit') }}"
  vars: &targets
    # The lookup cannot read --limit @FILE.
    readyd_limit: "{{ ansible_limit if '@' not in ansible_limit | default('@') else 'all' }}"
    readyd_targets: "{{ query('inventory_hostnames', target) | select('in', query('inventory_hostnames', readyd_limit)) | list }}"
    # --list-hosts and --syntax-check have no hostvars.
    readyd_hosts: "{{ readyd_targets | map('extract', hostvars) | selectattr('readyd_standing', 'defined') | list if hostvars is defined else [] }}"
    readyd_drains: "{{ drain | default(false) | bool }}"
    readyd_keys: "{{ readyd_config.role[role] | default({}) }}"
    readyd_holds: "{{ hold | default('notice' in readyd_keys or 'ports' in readyd_keys) | bool }}"
    # A gate stays due on a host that is unreachable, and after "meta: end_host", which is no failure.
    readyd_stopped: "{{ readyd_hosts | selectattr('readyd_failure') | list + readyd_hosts | selectattr('readyd_gate_due') | list }}"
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
    - name: Refuse a mistyped switch
      ansible.builtin.assert:
        that: >-
          [drain | default(0), hold | default(0), canary | default(0), rollback | default(0), new_role | default(0)]
          | map('string') | map('lower') | difference(['true', 'yes', 'false', 'no', '0']) | length == 0
        fail_msg: drain must be true or false, and so must hold, canary, rollback and new_role
        quiet: true

    - name: Refuse deploy_tasks that are not there
      ansible.builtin.assert:
        that: (deploy_tasks if deploy_tasks is abs else playbook_dir ~ '/' ~ deploy_tasks) is file
        fail_msg: deploy_tasks is no file; a relative path starts at the playbook's folder, so give an absolute one
        quiet: true

    # No variable can override -e, so on the way back "release" is still the bad one.
    - name: Refuse deploy_tasks that could not go back
      vars:
        readyd_tasks: "{{ lookup('ansible.builtin.file', deploy_tasks) }}"
        readyd_bare_release: '[{][%{][^}]*(?<![a-z_.])release(?![a-z_])'
      ansible.builtin.assert:
        that: "'readyd_release' in readyd_tasks and readyd_tasks is not search(readyd_bare_release)"
        fail_msg: with rollback, deploy_tasks must deploy readyd_release, and never release
        quiet: true
      when: rollback | default(false) | bool

    - name: Ask each host
      ansible.builtin.import_role: {name: readyd, tasks_from: survey}

- name: Roll out a release
  hosts: "{{ readyd_order if readyd_hosts else readyd_targets }}"
  vars:
    <<: *targets
    # One that an operator holds cannot become ready, so it goes last.
    readyd_order: >-
      {{ (readyd_hosts | selectattr('readyd_standing', 'eq', 'unproven') | list
          + readyd_hosts | selectattr('readyd_standing', 'eq', 'broken') | list
          + readyd_hosts | selectattr('readyd_standing', 'eq', 'done') | list
          + readyd_hosts | selectattr('readyd_standing', 'eq', 'ready') | list
          + readyd_hosts | selectattr('readyd_standing', 'eq', 'held') | list)
         | map(attribute='inventory_hostname') | list }}
    readyd_standings: "{{ readyd_hosts | map(attribute='readyd_standing') | list }}"
    readyd_has_canary: "{{ canary | default(true) | bool and readyd_standings | intersect(['done', 'unproven']) | length == 0 }}"
    # No sound host can be spared while another is broken, so with a drain those do not share a batch.
    readyd_alone: "{{ readyd_standings | select('in', ['unproven', 'broken'] if readyd_drains | bool else ['unproven']) | list | length }}"
    readyd_going_back: false
    readyd_release: "{{ release }}"
    readyd_own_trial: >-
      {{ canary_trial if canary_trial is defined and readyd_has_canary | bool and inventory_hostname == ansible_play_hosts_all | first
         else trial | default(readyd_trial) }}
    readyd_own_accept: "{{ accept | default(readyd_accept) }}"
  serial: "{{ [1] * (readyd_alone | int or readyd_has_canary | bool | int) + [batch | default(1, true)] | flatten }}"
  gather_facts: false
  tasks:
    # A failure is rescued and noted, since one that ends the play would end the playbook before the way back.
    - name: Stop if an earlier host has failed, or has skipped the gate
      ansible.builtin.meta: end_play
      when: readyd_stopped | length > 0 or ansible_play_hosts != ansible_play_hosts_all
      tags: always

    # A release may die some time after its gate.
    - name: Ask again
      block: &ask_again
        - name: Fail if an earlier host is no longer ready
          ansible.builtin.import_role: {name: readyd, tasks_from: ask_again}
      rescue: &note_failure
        - name: Note the failure
          ansible.builtin.set_fact:
            readyd_failure: >-
              {{ ansible_failed_result.results | default([]) | select('failed') | map(attribute='item') | join(', ') }}
              {{ ansible_failed_result.results | default([]) | select('failed') | map(attribute='msg') | first
                 | default(ansible_failed_result.msg) | default('a task failed', true) }}

    - name: Stop if one is not
      ansible.builtin.meta: end_play
      when: readyd_stopped | length > 0

    - name: Update the host
      block:
        - name: Deploy and gate
          ansible.builtin.import_role: {name: readyd, tasks_from: deploy}

        - name: Compare
          ansible.builtin.import_role: {name: readyd, tasks_from: compare}

        - name: Ask a new agent for its key
          readyd_rollout:
            name: "{{ role }}"
            deployment: "{{ release }}"
            binary: "{{ readyd_binary }}"
            socket: "{{ readyd_socket }}"
            ask: standing
            declared: true
          register: readyd_new
          when: not readyd_contact.key

        - name: Note that the gate has passed
          ansible.builtin.set_fact:
            readyd_gate_due: false
            # In check mode a host that would be changed is not ready yet.
            readyd_passed: "{{ readyd_ready.statement is mapping }}"
            readyd_contact: "{{ readyd_contact | combine({'key': readyd_contact.key or readyd_new.key}) }}"
      rescue: *note_failure

- name: Ask every host once more
  hosts: "{{ target }}"
  vars: *targets
  gather_facts: false
  tags: always
  tasks:
    # Once for all, since it looks at every host.
    - &note_stop
      name: Note whether the update has stopped
      ansible.builtin.set_fact:
        readyd_has_stopped: "{{ readyd_stopped | length > 0 }}"
      run_once: true

    - name: Ask again, unless it has
      when: not readyd_has_stopped
      block: *ask_again
      rescue: *note_failure

    - *note_stop

    - name: Find the way back
      when: rollback | default(false) | bool and not ansible_check_mode and readyd_has_stopped and readyd_started | default({}) is changed
      readyd_rollout:
        name: "{{ role }}"
        deployment: "{{ release }}"
        binary: "{{ readyd_binary }}"
        socket: "{{ readyd_socket }}"
        ask: way_back
      register: readyd_way
      ignore_errors: true
      ignore_unreachable: true

- name: Take the hosts that were changed back
  # No sound host can be spared while another is broken.
  hosts: >-
    {{ readyd_hosts | selectattr('readyd_way.way_back', 'defined') | reverse | sort(attribute='readyd_way.way_back.ready')
       | map(attribute='inventory_hostname') | list or '!all' }}
  vars:
    <<: *targets
    readyd_going_back: true
    readyd_release: "{{ readyd_way.way_back.deployment }}"
    readyd_own_trial: "{{ trial | default(readyd_trial) }}"
    readyd_own_accept: "{{ readyd_way.way_back.accept }}"
  serial: 1
  gather_facts: false
  tasks:
    - name: Go back
      block:
        - name: Deploy and gate
          ansible.builtin.import_role: {name: readyd, tasks_from: deploy}

        - name: Note that it is back
          ansible.builtin.set_fact:
            readyd_gate_due: false
            readyd_went_back: "It is back on {{ readyd_release }}, and ready."
      rescue:
        - name: Note that it is not
          ansible.builtin.set_fact:
            readyd_gate_due: false
            readyd_went_back: "The way back to {{ readyd_release }} failed: {{ ansible_failed_result.msg | default('a task failed') }}"

- name: Fail unless every host has passed the gate, and is still ready
  hosts: "{{ target }}"
  vars: *targets
  # Or the other hosts would go on to the plays of a playbook that imports this one.
  any_errors_fatal: true
  gather_facts: false
  tags: always
  tasks:
    - name: Say why the update stopped
      vars:
        readyd_skipped: "{{ readyd_gate_due or readyd_ready is not defined and not readyd_has_stopped }}"
      ansible.builtin.fail:
        msg: >-
          {% if readyd_failure %}The update stopped: {{ readyd_failure | trim }}

          {% elif readyd_skipped | bool %}the gate was skipped on {{ inventory_hostname }};
          deploy_tasks must not end the host, the batch or the play, and --tags must not leave the gate out.
          {% endif %}{{ readyd_went_back | default('It has no way back: ' ~ readyd_way.msg if readyd_way.msg is defined else '') }}
      when: readyd_failure | length > 0 or readyd_skipped | bool or readyd_way is not skipped

    - name: Stop also for a host that is no longer in the play
      ansible.builtin.fail:
        msg: The update stopped at a host that cannot be reached.
      when: readyd_has_stopped
      run_once: true
