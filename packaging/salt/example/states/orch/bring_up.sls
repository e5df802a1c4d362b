# Brings up the master, then the first replica, then the rest, by the grain db_tier.
#
#   salt-run state.orchestrate orch.bring_up pillar='{"release": "1.4.2"}'

db:
  readyd.cluster:
    - master: G@db_tier:master
    - first_replica: G@db_tier:first_replica
    - replicas: G@db_tier:replica
    - deployment: {{ pillar.release | yaml }}
    - batch: {{ pillar.get("batch") | yaml }}
    - count: {{ pillar.get("nodes", 1) | yaml }}
    - canary_trial: {{ pillar.get("canary_trial") | yaml }}
    - rollback: {{ pillar.get("rollback", false) | yaml }}
