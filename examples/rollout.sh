#!/bin/sh
# Rolls a release over the nodes in a file, one at a time, and stops at the first
# on which it does not become ready. The exit code is that of `readyd wait`.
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

nodes=$(sed 's/#.*//' "$file" | tr -d '\r')
set -f # an IPv6 address in brackets is no pattern
for node in $nodes; do
	echo "deploying $release to $node"
	"$@" "$node" "$release"
	readyd wait "$role" --deployment "$release" --node "$node" --trust "$trust" --fail-fast
done

# The first nodes may have broken while the last were deployed.
readyd wait "$role" --deployment "$release" --nodes-file "$file" --trust "$trust" --fail-fast
