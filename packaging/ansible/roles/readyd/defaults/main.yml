# The package's name, or false if readyd is installed some other way.
readyd_package: readyd
# A DEB or RPM on the controller, to install instead of a repository's package.
readyd_package_file: ""
# The service's name, or false if something else runs the agent.
readyd_service: readyd

readyd_binary: readyd
readyd_socket: ""
readyd_config_dir: /etc/readyd

# The services whose changes are compared with what ran before, and how.
readyd_compare: []
readyd_trial: ""
readyd_accept: []

# Where the other hosts of a rolling update reach this one's listener, or "" if they do not.
readyd_address: >-
  {{ ('[%s]' if ':' in ansible_host | default('') else '%s') | format(ansible_host | default(inventory_hostname))
  }}:{{ (readyd_config.agent.listen | default(':7323', true)).split(':') | last }}

# readyd_config has no default: if it is not set, the configuration is left alone.
