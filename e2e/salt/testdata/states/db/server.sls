# The "database" is a file that holds its version. Deploying it always succeeds.
db-server:
  file.managed:
    - name: {{ grains.home }}/version
    - contents: {{ ("crashed" if pillar.broken else pillar.readyd.deployments.db) | yaml }}
    - contents_newline: false

{%- for node in salt["pillar.get"]("readyd:cluster:db", {}).values() if node.tier == "master" %}
db-master-address:
  file.managed:
    - name: {{ grains.home }}/master-address
    - contents: {{ node.address | yaml }}
{%- endfor %}
