# The package's name, or false if readyd is installed some other way.
readyd_package: readyd
# A DEB or RPM on the controller, to install instead of a repository's package.
readyd_package_file: ""
# The service's name, or false if something else runs the agent.
readyd_service: readyd

readyd_binary: readyd
readyd_socket: ""
readyd_config_dir: /etc/readyd

# readyd_config has no default: if it is not set, the configuration is left alone.
