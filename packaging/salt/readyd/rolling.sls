{#- The gate, for a node that serves: it leaves before the change, and comes back after the begin. #}
{%- from tpldir ~ "/map.jinja" import readyd, deployments, late with context %}

include:
  - {{ tpldot }}.gate

{%- for role, deployment in deployments.items() %}

{{ ("readyd-leave-" ~ role) | yaml }}:
  {%- if readyd.drain %}
  readyd.drained:
  {%- else %}
  readyd.held:
    - why: a rolling update
  {%- endif %}
    - name: {{ role | yaml }}
    - unless_deployment: {{ deployment | yaml }}
    - order: first
    - failhard: true
    # What is logged while the traffic leaves belongs to the old deployment.
    - require_in:
        - readyd: {{ ("readyd-prepare-" ~ role) | yaml }}

{{ ("readyd-return-" ~ role) | yaml }}:
  readyd.released:
    - name: {{ role | yaml }}
    - only_drained: true
    - why: a rolling update
    - order: {{ late }}
    - require:
        - readyd: {{ ("readyd-begin-" ~ role) | yaml }}
    # Another role may require this one.
    - require_in:
        {%- for other in deployments %}
        - readyd: {{ ("readyd-ready-" ~ other) | yaml }}
        {%- endfor %}
{%- endfor %}
