#!/bin/sh
# Rolls a release over the nodes in a file, one at a time, and stops at the first
# on which it does not become ready. The exit code is that of `readyd deploy` or `readyd wait`.
#
#   rollout.sh ROLE RELEASE NODES_FILE TRUST -- COMMAND...
#
# On each node it runs: sudo readyd deploy ROLE --deployment RELEASE -- COMMAND...
# It gets there with ssh, or with $ROLLOUT_SSH. Set ROLLOUT_SUDO= to leave sudo out.
#
# Without the --, COMMAND runs here, with the node and the release as its last
# arguments, and must run `readyd deploy` or `readyd begin` on the node itself.
set -eu

if [ $# -lt 5 ] || [ "$5 $#" = "-- 5" ]; then
	echo "usage: $0 ROLE RELEASE NODES_FILE TRUST -- COMMAND..." >&2
	exit 2
fi
role=$1 release=$2 file=$3 trust=$4
shift 4

# ssh hands its arguments to a shell. The dot keeps a last line end.
quoted() {
	for word; do
		word=$(printf '%s.' "$word" | sed "s/'/'\\\\''/g")
		printf "'%s' " "${word%.}"
	done
}

# The host of an entry such as web1:7323, [2001:db8::1]:7323 or https://web1/readyd.
host_of() {
	echo "$1" | sed -E 's|^[[:alnum:]._-]+=||; s|^[a-z]+://||; s|/.*||; s|^([^:]*):[0-9]+$|\1|; s|^\[(.*)\].*|\1|'
}

# Find a malformed argument, nodes file or TRUST before any node is changed.
status=0
why=$(readyd status "$role" --deployment "$release" --nodes-file "$file" --trust "$trust" 2>&1) || status=$?
case $status in
0 | 1 | 3 | 4 | 5) ;; # a verdict: the deploy may well mend it
*)
	echo "$why" >&2
	exit "$status"
	;;
esac

# Drop comments, and what is no part of an address: quotes, CR, NUL and a byte order mark.
nodes=$(LC_ALL=C tr -d '"\047\r\000\357\273\277\376\377' <"$file" | LC_ALL=C sed -E 's/#.*//; s/[[:space:]]*=[[:space:]]*/=/')
set -f # an IPv6 address in brackets is no pattern
for node in $nodes; do
	echo "deploying $release to $node"
	if [ "$1" = -- ]; then
		${ROLLOUT_SSH:-ssh} "$(host_of "$node")" "${ROLLOUT_SUDO-sudo} readyd deploy $(quoted "$role" --deployment "$release" "$@")"
	else
		"$@" "$node" "$release"
	fi
	# The node's signature, and not the exit code of ssh, lets the rollout go on.
	readyd wait "$role" --deployment "$release" --node "$node" --trust "$trust" --fail-fast
done

# The first nodes may have broken while the last were deployed.
readyd wait "$role" --deployment "$release" --nodes-file "$file" --trust "$trust" --fail-fast
