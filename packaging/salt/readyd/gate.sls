{#- Ends a run by beginning each of readyd:deployments, and fails it unless all become ready. #}
{%- from tpldir ~ "/map.jinja" import readyd, given, deployments with context %}
{%- if not readyd.deployments or readyd.deployments is not mapping %}
{{- raise("readyd:deployments in pillar must map at least one role to its deployment id") }}
{%- endif %}
{#- A state would refuse it too, but only after the wrong version had been deployed. #}
{%- for role, deployment in readyd.deployments.items() if deployment is not string or not deployment %}
{{- raise("readyd:deployments:" ~ role ~ " in pillar must be text that is not empty; put it in quotes") }}
{%- endfor %}

include:
  - {{ tpldot }}
  - {{ tpldot }}.recheck

{%- for role, deployment in deployments.items() %}

{{ ("readyd-prepare-" ~ role) | yaml }}:
  readyd.prepared:
    - name: {{ role | yaml }}
    - unless_deployment: {{ deployment | yaml }}
    - if_running: true
    - order: first

{%- if "config" in given %}

# The agent or its probes may be new in this run.
{{ ("readyd-prepare-new-" ~ role) | yaml }}:
  readyd.prepared:
    - name: {{ role | yaml }}
    - unless_deployment: {{ deployment | yaml }}
    - if_running: true
    - unless_changed: true
    - onchanges:
        - readyd: readyd-config
{%- endif %}

{{ ("readyd-begin-" ~ role) | yaml }}:
  readyd.begun:
    - name: {{ role | yaml }}
    - deployment: {{ deployment | yaml }}
    - trial: {{ readyd.trial | yaml }}
    - accept: {{ readyd.accept | json }}
    - unless_failed: true
    # This follows "last", which Salt puts above whole numbers only.
    - order: 1.0e+11
    - listen:
        - readyd: readyd-recheck
    {%- if "config" in given %}
    - require:
        - readyd: readyd-config
    {%- endif %}

{{ ("readyd-ready-" ~ role) | yaml }}:
  readyd.ready:
    - name: {{ role | yaml }}
    - deployment: {{ deployment | yaml }}
    - timeout: {{ readyd.timeout | yaml }}
    - order: 2.0e+11
    - listen:
        - readyd: readyd-recheck
    # One role may require another, so all begin before any is awaited.
    - require:
        {%- for other in deployments %}
        - readyd: {{ ("readyd-begin-" ~ other) | yaml }}
        {%- endfor %}
{%- endfor %}
