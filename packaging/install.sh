#!/bin/sh
# usage: packaging/install.sh install|uninstall
#
# Lays out what was built in $BIN under $DESTDIR$PREFIX, or takes it away again.
# With SYSTEM=yes it also sets up the service: unit, configuration and group.
set -eu
umask 022

: "${PREFIX:=/usr/local}" "${DESTDIR:=}" "${BIN:=bin}"
PREFIX=${PREFIX%/}
top=$DESTDIR$PREFIX

. packaging/check-config.sh

fail() {
	echo "$*" >&2
	exit 2
}

case $PREFIX in
/*) ;;
*) fail "PREFIX must be an absolute path other than /, as in PREFIX=\$HOME/.local" ;;
esac

if [ -z "${SYSTEM:-}" ]; then
	SYSTEM=no
	case $PREFIX in
	/usr | /usr/local) if [ -n "$DESTDIR" ] || [ "$(id -u)" -eq 0 ]; then SYSTEM=yes; fi ;;
	esac
fi
case $SYSTEM:$PREFIX in
yes:*[!A-Za-z0-9/._-]*) fail "for a service, PREFIX may hold only letters, digits and / . _ -" ;;
yes:* | no:*) ;;
*) fail "SYSTEM must be yes or no" ;;
esac

# systemd and heat-config look in fixed places, whatever the prefix.
units=$DESTDIR/usr/local/lib/systemd/system
[ "$PREFIX" != /usr ] || units=$DESTDIR/usr/lib/systemd/system
unit=$units/readyd.service
# These are off until the operator enables them.
reboot_units="readyd-release.service readyd-reboot.service readyd-reboot.timer"
hook=$DESTDIR/usr/libexec/heat-config/hooks/readyd

live() { [ "$SYSTEM" = yes ] && [ -z "$DESTDIR" ]; }
has_systemd() { command -v systemctl >/dev/null; }
systemd_runs() { [ -d /run/systemd/system ]; }

# put MODE TARGET COMMAND... writes the command's output to a new file, so a running agent keeps its old one.
put() {
	mode=$1 target=$2
	shift 2
	mkdir -p "$(dirname "$target")"
	"$@" >"$target.new" || {
		rm -f "$target.new"
		exit 1
	}
	chmod "$mode" "$target.new"
	mv -f "$target.new" "$target"
}

relocated() {
	sed -e "s|/usr/bin/readyd|$PREFIX/bin/readyd|" -e "s|/usr/libexec/readyd/|$PREFIX/libexec/readyd/|" \
		-e "/^PATH=/s|/usr/local/bin|$PREFIX/bin|" "$1"
}

# Whether this file was written for this prefix, rather than by a package or the operator.
ours() { grep -qsF "$PREFIX/bin/readyd" "$1"; }

with_installed_links() {
	case $1 in
	*.md) sed 's|](\.\./\(examples/[^/)]*\))|](../../readyd/\1)|g; s|](\.\./CHANGELOG|](CHANGELOG|g; s|](docs/|](|g' "$1" ;;
	*) cat "$1" ;;
	esac
}

install_files() {
	put 0755 "$top/bin/readyd" cat "$BIN/readyd"
	for page in "$BIN"/manual/*.1; do
		put 0644 "$top/share/man/man1/${page##*/}" cat "$page"
	done
	put 0644 "$top/share/bash-completion/completions/readyd" cat "$BIN/manual/readyd.bash"
	put 0644 "$top/share/zsh/site-functions/_readyd" cat "$BIN/manual/readyd.zsh"
	put 0644 "$top/share/fish/vendor_completions.d/readyd.fish" cat "$BIN/manual/readyd.fish"
	put 0644 "$top/share/readyd/prometheus-alerts.yml" cat packaging/prometheus/alerts.yml
	for example in examples/*.toml; do
		put 0644 "$top/share/readyd/$example" cat "$example"
	done
	put 0755 "$top/share/readyd/examples/rollout.sh" cat examples/rollout.sh
	for page in CHANGELOG.md docs/*.* docs/reference/*.md; do
		put 0644 "$top/share/doc/readyd/${page#docs/}" with_installed_links "$page"
	done
}

install_service() {
	put 0644 "$unit" relocated packaging/readyd.service
	for name in $reboot_units; do
		put 0644 "$units/$name" relocated "packaging/$name"
	done
	put 0755 "$top/libexec/readyd/reboot-if-needed" relocated packaging/reboot-if-needed
	put 0755 "$top/share/readyd/readyd.init" relocated packaging/readyd.init
	put 0755 "$hook" relocated packaging/heat/readyd
	# The unit can open /etc/facter for writing only if it is there at start.
	mkdir -p "$DESTDIR/etc/readyd/conf.d" "$DESTDIR/etc/facter/facts.d"
	[ -e "$DESTDIR/etc/readyd/readyd.toml" ] || put 0644 "$DESTDIR/etc/readyd/readyd.toml" cat packaging/readyd.toml
	live || return 0

	getent group readyd >/dev/null || groupadd --system readyd
	if systemd_runs; then
		systemctl daemon-reload
		systemctl try-restart readyd.service
	fi
	if has_systemd; then
		echo "Start the agent with: systemctl enable --now readyd"
	else
		echo "For a SysV service, link $PREFIX/share/readyd/readyd.init as /etc/init.d/readyd"
	fi
}

uninstall_service() {
	if live && ours "$unit" && has_systemd; then
		! systemd_runs || systemctl stop readyd.service
		systemctl --quiet disable readyd.service
		if [ -e "$units/readyd-reboot.timer" ]; then
			! systemd_runs || systemctl stop readyd-reboot.timer readyd-reboot.service readyd-release.service
			systemctl --quiet disable readyd-reboot.timer readyd-release.service
		fi
	elif live && ! systemd_runs && [ -x "$top/share/readyd/readyd.init" ]; then
		"$top/share/readyd/readyd.init" stop
	fi
	if ours "$unit"; then
		for name in readyd.service $reboot_units; do rm -f "$units/$name"; done
	fi
	# A package installed beside this copy needs the same hook.
	if [ "$PREFIX" = /usr ] || [ ! -e "$DESTDIR/usr/bin/readyd" ]; then rm -f "$hook"; fi
	rm -rf "$top/libexec/readyd"
	! live || ! systemd_runs || systemctl daemon-reload
	! live || echo "Kept /etc/readyd, /var/lib/readyd and the group readyd."
}

uninstall_files() {
	rm -f "$top/bin/readyd" "$top/share/man/man1/readyd.1" "$top"/share/man/man1/readyd-*.1 \
		"$top/share/bash-completion/completions/readyd" \
		"$top/share/zsh/site-functions/_readyd" \
		"$top/share/fish/vendor_completions.d/readyd.fish"
	rm -rf "$top/share/doc/readyd" "$top/share/readyd"
}

case ${1:-} in
install)
	mkdir -p "$top/bin" 2>/dev/null || true
	[ -w "$top/bin" ] || fail "cannot write to $top/bin; use sudo, or give PREFIX=\$HOME/.local"
	if live && ours "$unit"; then
		check_config "$BIN/readyd" || exit 1
	fi
	install_files
	[ "$SYSTEM" = no ] || install_service
	;;
uninstall)
	[ "$SYSTEM" = no ] || uninstall_service
	uninstall_files
	;;
*) fail "usage: $0 install|uninstall" ;;
esac
