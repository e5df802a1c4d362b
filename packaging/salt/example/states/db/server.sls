# Stands for your own states that deploy the database.
db-server:
  pkg.installed:
    - name: postgresql
  service.running:
    - name: postgresql
    - watch:
        - pkg: db-server

# An orchestration tells each node of all the others.
{%- for node in salt["pillar.get"]("readyd:cluster:db", {}).values() if node.tier == "master" %}
db-master-address:
  file.managed:
    - name: /etc/postgresql/master-address
    - contents: {{ node.address | yaml }}
    - require:
        - pkg: db-server
{%- endfor %}
