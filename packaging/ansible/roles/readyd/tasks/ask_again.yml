# For the rolling update: fails unless each host that has passed its gate is still ready, and has not crashed since.
- name: Ask the hosts that have the release again
  vars:
    readyd_asked: "{{ readyd_hosts | selectattr('readyd_passed') | map(attribute='inventory_hostname') | list }}"
    readyd_asker: "{{ readyd_asked | last | default(inventory_hostname) }}"
  when: inventory_hostname == ansible_play_batch | first and readyd_asked | length > 0
  block:
    # One module run, however many they are.
    - name: Have one of them ask all at their listeners
      readyd_rollout:
        name: "{{ role }}"
        deployment: "{{ release }}"
        binary: "{{ hostvars[readyd_asker].readyd_contact.binary }}"
        socket: "{{ hostvars[readyd_asker].readyd_contact.socket }}"
        ask: others
        hosts: "{{ dict(readyd_asked | zip(readyd_asked | map('extract', hostvars, 'readyd_contact'))) }}"
      delegate_to: "{{ readyd_asker }}"
      ignore_unreachable: true
      register: readyd_heard

    - name: Log in to those whose listener gave no answer
      readyd_role:
        name: "{{ role }}"
        deployment: "{{ release }}"
        binary: "{{ hostvars[item].readyd_contact.binary }}"
        socket: "{{ hostvars[item].readyd_contact.socket }}"
        state: ready
        timeout: "{{ ready_timeout | default(omit) }}"
        fail_fast: true
        no_restarts: true
      delegate_to: "{{ item }}"
      loop: "{{ readyd_heard.unconfirmed | default(readyd_asked) }}"
      ignore_unreachable: true
      register: readyd_visited

    # No rescue follows an unreachable host.
    - name: Fail for one that cannot be reached
      ansible.builtin.fail:
        msg: a host that has the release cannot be reached
      when: readyd_visited is unreachable
