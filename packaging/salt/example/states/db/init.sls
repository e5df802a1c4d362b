# Deploys the database, and fails unless it becomes ready.
include:
  - db.server
  - readyd.gate

extend:
  readyd-begin-db:
    readyd:
      - require:
          - sls: db.server

# A new node's key would otherwise reach the mine only at the next mine_interval.
db-publish-key:
  module.run:
    - mine.update: []
    - onchanges:
        - readyd: readyd-begin-db
