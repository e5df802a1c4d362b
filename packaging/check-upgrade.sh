# shellcheck shell=sh
# check_upgrade runs check_config with the binary that build.sh appends to this script.
#
# Only a script that runs before the files are unpacked can make rpm refuse an upgrade, or dpkg
# leave the old version whole for the next restart. At that time neither offers the package's files.
check_upgrade() (
	# /tmp may be mounted noexec.
	new=$(mktemp /usr/bin/readyd.XXXXXX) || exit 1
	trap 'rm -f "$new"' EXIT
	trap 'exit 1' HUP INT TERM
	sed -n 's/^#://p' "$0" | base64 -d | gzip -d >"$new" || exit 1
	chmod 700 "$new"
	check_config "$new"
)
