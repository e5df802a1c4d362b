- hosts: all
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
    readyd_config:
      agent:
        listen: "{{ lookup('env', 'LISTEN') }}"
      role:
        web:
          settle: 0
          probe:
            port: {type: tcp, address: "127.0.0.1:7323"}
  roles:
    - readyd
  tasks:
    - readyd_role: {name: web, state: begun, deployment: "1.10"}
    - readyd_role: {name: web, state: ready, deployment: "1.10"}
