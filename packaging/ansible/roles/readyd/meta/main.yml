galaxy_info:
  role_name: readyd
  author: The readyd authors
  description: Installs and configures readyd, and brings the modules that gate a play on it.
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []
