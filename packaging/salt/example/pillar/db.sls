readyd:
  config:
    agent:
      listen: ":7323"
    role:
      db:
        trial: 1m       # it must then serve for this long before the next node is touched
        notice: 3s      # the load balancer needs this long to see a drain
        ports: [5432]   # then its clients get until linger is over
        linger: 1m
        probe:
          unit:
            type: service
            name: postgresql
          accepts:
            type: exec
            user: postgres
            command: [pg_isready, --quiet]
        drain:
          # The orchestrations write both.
          peers_file: /etc/readyd/nodes/db.txt
          trust: /etc/readyd/peers/db.jwks
          keep: 2

beacons:
  readyd:
    - roles: [db]
