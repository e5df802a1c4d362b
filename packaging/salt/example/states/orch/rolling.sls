# Updates a running cluster, broken nodes first, and stops at the first node that fails.
#
#   salt-run state.orchestrate orch.rolling pillar='{"release": "1.4.3"}'

db:
  readyd.rolled:
    - tgt: G@db_tier:*
    - deployment: {{ pillar.release | yaml }}
    - batch: {{ pillar.get("batch") | yaml }}
    - count: {{ pillar.get("nodes", 1) | yaml }}
    - canary_trial: {{ pillar.get("canary_trial") | yaml }}
    - rollback: {{ pillar.get("rollback", false) | yaml }}
