readyd:
  timeout: 10m
  config:
    agent:
      listen: ":7323"
    role:
      db:
        settle: 10s
        probe:
          unit:
            type: service
            name: postgresql
          accepts:
            type: exec
            user: postgres
            command: [pg_isready, --quiet]
        drain:
          peers: [10.0.0.11, 10.0.0.12, 10.0.0.13]
          trust: /etc/readyd/peers
          keep: 2

# Lets each node fetch the others' keys.
mine_functions:
  readyd.identity: []

beacons:
  readyd:
    - roles: [db]
