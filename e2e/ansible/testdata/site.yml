- ansible.builtin.import_playbook: ../../../packaging/ansible/rolling-update.yml

- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.copy: {dest: "{{ home }}/version", content: went on}
