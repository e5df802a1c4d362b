# Updates a running cluster, a batch at a time, and stops at the first node that fails.
#
#   salt-run state.orchestrate orch.rolling pillar='{"release": "1.4.3", "nodes": 5}'

update:
  salt.state:
    - tgt: db_tier:*
    - tgt_type: grain
    - sls: db.update
    - pillar:
        readyd:
          deployments:
            db: {{ pillar.release | yaml }}
    # Salt takes an empty batch for all nodes at once.
    - batch: {{ (pillar.get("batch") or 1) | yaml }}
    # Without this, the batch goes on to the next node after a failure.
    - failhard: true

count-nodes:
  readyd.counted:
    - name: db
    - tgt: db_tier:*
    - tgt_type: grain
    - count: {{ pillar.nodes | yaml }}
    - deployment: {{ pillar.release | yaml }}
    - timeout: 1m
    - require:
        - salt: update
