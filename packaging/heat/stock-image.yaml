heat_template_version: 2018-08-31

description: >
  Installs readyd on an image that has only cloud-init, curl and systemd. The stack
  completes once a role is ready, and gives the node's key and signed statement.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  package_url:
    type: string
    description: Where the server can fetch readyd's DEB or RPM.
  package_sha256:
    type: string
    constraints:
      - allowed_pattern: "[0-9a-f]{64}"
  config:
    type: string
    description: readyd's configuration, as TOML or JSON.
    hidden: true
  role:
    type: string
    description: The role to wait for.
    constraints:
      - allowed_pattern: "[A-Za-z0-9_][A-Za-z0-9_-]*"
  version:
    type: string
    description: The deployment id.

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

  # Each setting is a file, so that none is ever read as shell.
  boot:
    type: OS::Heat::CloudConfig
    properties:
      cloud_config:
        write_files:
          - {path: /run/readyd-heat/boot, content: {get_file: stock-image.sh}}
          - {path: /run/readyd-heat/package_url, permissions: "0600", content: {get_param: package_url}}
          - {path: /run/readyd-heat/package_sha256, content: {get_param: package_sha256}}
          - {path: /run/readyd-heat/config, permissions: "0600", content: {get_param: config}}
          - {path: /run/readyd-heat/role, content: {get_param: role}}
          - {path: /run/readyd-heat/deployment, content: {get_param: version}}
          - {path: /run/readyd-heat/endpoint, content: {get_attr: [handle, endpoint]}}
          - {path: /run/readyd-heat/token, permissions: "0600", content: {get_attr: [handle, token]}}
        runcmd:
          # Install and start your own software before this line.
          - [sh, /run/readyd-heat/boot]

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{network: {get_param: network}}]
      user_data_format: RAW
      user_data: {get_resource: boot}

# A wait condition's data is JSON text, which a template cannot parse, only search.
outputs:
  key:
    description: The node's public key, for --trust.
    value:
      yaql:
        data: {get_attr: [ready, data]}
        expression: regex(`\{[^{}]*"kty"[^{}]*\}`).search(str($.data).replace('\\', ''))
  statement:
    description: The role's signed statement, for readyd verify.
    value:
      yaql:
        data: {get_attr: [ready, data]}
        expression: regex(`eyJ[\w-]+\.[\w-]+\.[\w-]+`).search(str($.data))
