{#- Installs, configures and starts readyd. #}
{%- from tpldir ~ "/map.jinja" import readyd, given with context %}

{%- if readyd.verify_services or readyd.compare %}
include:
  - {{ tpldot }}.services
{%- elif salt["file.file_exists"](salt["config.get"]("readyd:config_dir", "/etc/readyd") ~ "/conf.d/salt-services.toml") %}
readyd-services:
  readyd.unconfigured:
    - name: salt-services
{%- endif %}

{%- if readyd.package %}
readyd-package:
  pkg.installed:
    {%- if readyd.source %}
    - sources:
        - {{ readyd.package | yaml }}: {{ readyd.source | yaml }}
    {%- else %}
    - name: {{ readyd.package | yaml }}
    - version: {{ readyd.version | yaml }}
    {%- endif %}
{%- endif %}

{%- if "config" in given %}
readyd-config:
  readyd.configured:
    - name: salt
    - config_pillar: readyd:config
    {%- if readyd.package %}
    - require:
        - pkg: readyd-package
    {%- endif %}
{%- endif %}

{%- if readyd.service %}
readyd-service:
  service.running:
    - name: {{ readyd.service | yaml }}
    - enable: true
    {%- if readyd.package %}
    - require:
        - pkg: readyd-package
    {%- endif %}

# The agent makes its key at its first start.
readyd-grain:
  module.run:
    - saltutil.refresh_grains: []
    - onchanges:
        - service: readyd-service
{%- endif %}
