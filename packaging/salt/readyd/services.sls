{#- Ends a run by checking every service that a service.running in it asks for, and those to compare. #}
{%- from tpldir ~ "/map.jinja" import readyd with context %}
{%- set keys = ["ignore", "probes", "settle", "timeout"] %}
{%- for key in readyd.services if key not in keys %}
{{- raise("pillar has the unknown key readyd:services:" ~ key ~ "; the keys are " ~ keys | join(", ")) }}
{%- endfor %}

include:
  - {{ tpldot }}.recheck

{%- if readyd.compare %}

readyd-compare:
  readyd.services_prepared:
    - compare: {{ readyd.compare | json }}
    {%- for key, value in readyd.services.items() if key != "ignore" %}
    - {{ key }}: {{ value | json }}
    {%- endfor %}
    - order: first
{%- endif %}

readyd-services:
  readyd.services_verified:
    {%- for key, value in readyd.services.items() if key != "ignore" %}
    - {{ key }}: {{ value | json }}
    {%- endfor %}
    - ignore: {{ (readyd.services.get("ignore", []) if readyd.verify_services else ["*"]) | json }}
    {%- if readyd.compare %}
    - compare: {{ readyd.compare | json }}
    - trial: {{ readyd.trial | yaml }}
    - accept: {{ readyd.accept | json }}
    {%- endif %}
    # After the gate, and so after "last".
    - order: 1.0e+12
    - listen:
        - readyd: readyd-recheck
