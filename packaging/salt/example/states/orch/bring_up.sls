# Brings up the master, then the first replica, then the rest, by the grain db_tier.
#
#   salt-run state.orchestrate orch.bring_up pillar='{"release": "1.4.2", "nodes": 5}'

{%- set previous = {"master": none, "first_replica": "master", "replica": "first_replica"} %}
{%- for tier, after in previous.items() %}

deploy-{{ tier }}:
  # Not salt.function: with batch, that passes even when the function raised.
  salt.state:
    - tgt: db_tier:{{ tier }}
    - tgt_type: grain
    - sls: db
    - pillar:
        readyd:
          deployments:
            db: {{ pillar.release | yaml }}
    {%- if tier == "replica" %}
    - batch: {{ (pillar.get("batch") or 1) | yaml }}
    {%- endif %}
    - failhard: true
    {%- if after %}
    - require:
        - salt: deploy-{{ after }}
    {%- endif %}
{%- endfor %}

# A batch skips minions that are down.
count-nodes:
  readyd.counted:
    - name: db
    - tgt: db_tier:*
    - tgt_type: grain
    - count: {{ pillar.nodes | yaml }}
    - deployment: {{ pillar.release | yaml }}
    - timeout: 1m
    - require:
        - salt: deploy-replica
