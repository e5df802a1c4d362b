{#- The gate, for a node that serves: it leaves before the change, and its begin brings it back. #}
{%- from tpldir ~ "/map.jinja" import readyd, deployments with context %}
{%- set revive = readyd.service and salt["service.available"](readyd.service) %}

include:
  - {{ tpldot }}.gate

{%- if revive %}

# Only a running agent can take the node out.
readyd-revive:
  service.running:
    - name: {{ readyd.service | yaml }}
    - order: first
    - failhard: true
{%- endif %}

{%- for role, deployment in deployments.items() %}

{{ ("readyd-leave-" ~ role) | yaml }}:
  readyd.prepared:
    - name: {{ role | yaml }}
    - unless_deployment: {{ deployment | yaml }}
    - take_out: true
    - must_drain: {{ readyd.drain | yaml }}
    - order: first
    - failhard: true
    {%- if revive %}
    - require:
        - service: readyd-revive
    {%- endif %}
    - require_in:
        - readyd: {{ ("readyd-prepare-" ~ role) | yaml }}
{%- endfor %}
