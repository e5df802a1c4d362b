# shellcheck shell=sh
# check_config BINARY fails, and says why, if BINARY would not start with the service's configuration.
check_config() {
	# A unit that was edited may name another place.
	config=$(systemctl show --property ExecStart readyd.service 2>/dev/null | sed -n 's/.* --config[= ]\([^ ]*\).*/\1/p')
	: "${config:=/etc/readyd}"
	[ -e "$config" ] || return 0
	if "$1" validate --config "$config" >/dev/null; then
		return 0
	fi
	echo "readyd was not upgraded, since the new version did not accept the configuration in $config." >&2
	echo "The installed version and its agent are as they were. Mend what is named above, then upgrade again." >&2
	return 1
}
