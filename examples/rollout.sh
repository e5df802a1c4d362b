#!/bin/sh
# Rolls a release over the nodes in a file, one at a time, and stops at the first
# on which it does not become ready. The exit code is that of `readyd wait`, or
# of a DEPLOY_COMMAND that failed.
#
#   rollout.sh ROLE RELEASE NODES_FILE TRUST DEPLOY_COMMAND...
#
# DEPLOY_COMMAND gets the node and the release as its last arguments. It must apply
# the release there, and then run: readyd begin ROLE --deployment RELEASE
set -eu

if [ $# -lt 5 ]; then
	echo "usage: $0 ROLE RELEASE NODES_FILE TRUST DEPLOY_COMMAND..." >&2
	exit 2
fi
role=$1 release=$2 file=$3 trust=$4
shift 4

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
nodes=$(LC_ALL=C tr -d '"\047\r\000\357\273\277\376\377' <"$file" | LC_ALL=C sed 's/#.*//')
set -f # an IPv6 address in brackets is no pattern
for node in $nodes; do
	echo "deploying $release to $node"
	"$@" "$node" "$release"
	readyd wait "$role" --deployment "$release" --node "$node" --trust "$trust" --fail-fast
done

# The first nodes may have broken while the last were deployed.
readyd wait "$role" --deployment "$release" --nodes-file "$file" --trust "$trust" --fail-fast
