ansible_connection: local
ansible_python_interpreter: /usr/bin/python3
broken: "{{ inventory_hostname in broken_on | default([]) }}"

readyd_package: false
readyd_service: false
readyd_config:
  role:
    web:
      deadline: "{{ '1s' if broken else '5m' }}"
      settle: 200ms
      grace: 2s
      probe:
        version:
          type: exec
          command: [cat, "{{ home }}/version"]
          expect: ^${deployment}$
          interval: 1s
      drain:
        peers: "{{ groups.all | map('extract', hostvars, 'address') | list }}"
        trust: "{{ keys }}"
        keep: 2
        command: echo >> {{ home }}/drains
