# The same for a running cluster: the node leaves only if the others can spare it.
{%- set config_dir = salt["config.get"]("readyd:config_dir", "/etc/readyd") %}
{%- set peers = salt["mine.get"]("db_tier:*", "readyd.identity", "grain") %}

include:
  - db

db-peer-keys:
  file.serialize:
    - name: {{ (config_dir ~ "/peers/db.jwks") | yaml }}
    - serializer: json
    - dataset:
        keys: {{ peers | dictsort | map("last") | map(attribute="key") | list | json }}
    - makedirs: true
    - order: 1

db-drain:
  readyd.drained:
    - name: db
    - unless_deployment: {{ pillar.readyd.deployments.db | yaml }}
    - require:
        - file: db-peer-keys
    - order: 2
    - failhard: true

db-release:
  readyd.released:
    - name: db
    - only_drained: true
    - require:
        - readyd: readyd-begin-db
    - require_in:
        - readyd: readyd-ready-db
