{#- Ends a run by checking every service that a service.running in it asks for. #}
{%- from tpldir ~ "/map.jinja" import readyd with context %}
{%- set keys = ["ignore", "probes", "settle", "timeout"] %}
{%- for key in readyd.services if key not in keys %}
{{- raise("pillar has the unknown key readyd:services:" ~ key ~ "; the keys are " ~ keys | join(", ")) }}
{%- endfor %}

readyd-services:
  readyd.services_verified:
    {%- for key, value in readyd.services.items() %}
    - {{ key }}: {{ value | json }}
    {%- endfor %}
    # After the gate, and so after "last".
    - order: 1.0e+12
