heat_template_version: 2018-08-31

description: >
  A server whose stack completes only once its web role is ready. If the role
  fails, so does the stack, with the cause. The image needs readyd and the shop.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  version:
    type: string
    description: The version that the shop must report.
    constraints:
      - allowed_pattern: "[A-Za-z0-9._+~-]+"

resources:
  handle:
    type: OS::Heat::WaitConditionHandle
    properties:
      signal_transport: TOKEN_SIGNAL

  ready:
    type: OS::Heat::WaitCondition
    properties:
      handle: {get_resource: handle}
      count: 1
      timeout: 900

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      user_data_format: RAW
      user_data:
        str_replace:
          params:
            "%version%": {get_param: version}
            "%endpoint%": {get_attr: [handle, endpoint]}
            "%token%": {get_attr: [handle, token]}
          template: |
            #!/bin/sh
            # No "set -e": the last line must run whatever happens.
            cat > /etc/readyd/conf.d/web.toml <<'TOML'
            [role.web]
            deadline = "5m"

            [role.web.probe.health]
            type = "http"
            url = "http://127.0.0.1:8080/healthz"
            json = { version = "${deployment}" }
            TOML

            systemctl start readyd shop &&
              readyd begin web --deployment '%version%' &&
              readyd wait web --deployment '%version%' --timeout 10m
            READYD_HEAT_TOKEN='%token%' readyd heat signal --exit-code $? --role web --url '%endpoint%'
