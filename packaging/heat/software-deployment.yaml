heat_template_version: 2018-08-31

description: >
  A software deployment that completes only once the web role is ready, on
  creation and on each change of version. The image needs heat-config, a running
  readyd and the shop. Make it depend on the deployment that installs the shop.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  version:
    type: string
    description: The version that the shop must report.
  port: {type: number, default: 8080}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      user_data_format: SOFTWARE_CONFIG

  roles:
    type: OS::Heat::SoftwareConfig
    properties:
      group: readyd
      inputs:
        - name: deployment
        - name: port
      outputs:
        # Puts the cause of a failure into the stack's status reason.
        - {name: readyd_error, error_output: true}
        - {name: readyd_key, type: Json}
        - {name: readyd_statements, type: Json}
      config: |
        [role.web]
        deadline = "5m"

        [role.web.probe.health]
        type = "http"
        url = "http://127.0.0.1:${input.port}/healthz"
        json = { version = "${deployment}" }

  ready:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: roles}
      input_values:
        deployment: {get_param: version}
        port: {get_param: port}

outputs:
  verdict:
    value: {get_attr: [ready, deploy_stdout]}
  key:
    description: The node's public key, for --trust.
    value: {get_attr: [ready, readyd_key]}
  statement:
    description: The role's signed statement, for readyd verify.
    value: {get_attr: [ready, readyd_statements, web]}
