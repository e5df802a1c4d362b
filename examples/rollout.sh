#!/bin/sh
# Rolls a release over the nodes in a file, one at a time. It stops at the first on which the
# release does not become ready, or once an earlier one no longer is, or has crashed since.
# Run again, it goes on where it stopped. The exit code is that of the readyd command that stopped it.
set -euf # an IPv6 address in brackets is no pattern

usage() {
	cat >&2 <<END
usage: $0 [OPTION...] ROLE RELEASE NODES_FILE TRUST -- COMMAND...

On each node it runs: sudo readyd deploy ROLE --deployment RELEASE -- COMMAND...
It gets there with ssh, or with \$ROLLOUT_SSH. Set ROLLOUT_SUDO= to leave sudo out.

  --canary-trial D  the first node's trial
  --trial D         each node's trial, in place of the role's
  --accept SIGNAL   a change that is meant (repeatable)
  --rollback        if it stops, take the nodes that it changed back
  --dry-run         check the nodes and the command, and change nothing

Without the --, it takes no option. COMMAND then runs here, with the node and the release as
its last arguments, and must run readyd deploy or readyd begin on the node itself.
END
	exit 2
}

canary_trial='' trial='' accept='' rollback='' dry_run=''
while [ $# -ge 5 ]; do
	case $1 in
	--canary-trial) canary_trial=--trial=$2 && shift ;;
	--trial) trial=--trial=$2 && shift ;;
	--accept) accept="$accept --accept=$2" && shift ;;
	--rollback) rollback=--rollback ;;
	--dry-run) dry_run=--dry-run ;;
	-*) usage ;;
	*) break ;;
	esac
	shift
done
if [ $# -lt 5 ] || [ "$5 $#" = "-- 5" ]; then usage; fi
if [ "$5" != -- ] && [ "$canary_trial$trial$accept$rollback$dry_run" ]; then usage; fi
role=$1 release=$2 file=$3 trust=$4
shift 4

# ssh hands its arguments to a shell. The dot keeps a last line end.
quoted() {
	for word; do
		word=$(printf '%s.' "$word" | sed "s/'/'\\\\''/g")
		printf "'%s' " "${word%.}"
	done
}
command=$(quoted "$@")

# deploy HOST FLAGS
deploy() {
	# shellcheck disable=SC2086 # FLAGS holds several
	${ROLLOUT_SSH:-ssh} "$1" "${ROLLOUT_SUDO-sudo} readyd deploy $(quoted "$role" --deployment "$release" $2) $command" 3<&-
}

# The nodes' signatures, and not the exit code of ssh, let the rollout go on.
# A release may die some time after its turn, so all that have it are asked.
ask() {
	echo "$released" | readyd wait "$role" --deployment "$release" --nodes-file - --trust "$trust" --fail-fast --no-restarts
}

# Broken nodes go first, since no sound one can be spared meanwhile.
go_back() {
	broken='' sound='' stuck=''
	for pair in $changed; do
		if readyd status "$role" --node "${pair#*,}" --trust "$trust" >/dev/null 2>&1; then
			sound="$sound $pair"
		else
			broken="$broken $pair"
		fi
	done
	for pair in $broken $sound; do
		echo "taking ${pair#*,} back"
		deploy "${pair%%,*}" "--undo $trial" || stuck="$stuck ${pair#*,}"
	done
	if [ "$stuck" ]; then
		echo "the way back failed on:$stuck" >&2
	else
		echo "each node that this run changed is back on its last good deployment, and ready" >&2
	fi
}

stop() {
	echo "the rollout of $release has stopped"
	if [ "$rollback" ] && [ "$changed" ]; then go_back; fi
	exit "$1"
}

# This refuses a wrong role, a dead agent and an untrusted node.
nodes=$(readyd nodes "$role" --deployment "$release" --nodes-file "$file" --trust "$trust")
released=$(echo "$nodes" | sed -n 's/^current [^ ]* //p')
due=$(echo "$nodes" | sed '/^current /d')
changed=''

held=$(echo "$nodes" | sed -n 's/^held [^ ]* //p')
if [ "$rollback" ] && [ "$held" ]; then
	echo "a node that is held cannot become ready, so all would be taken back; release these, or leave them out:" >&2
	echo "$held" >&2
	exit 2
fi
echo "$nodes" | sed -n 's/^broken [^ ]* /not ready now, and so among the first: /p'

# A dry run on each node finds a login that fails, a missing command, or a way back that cannot be written.
if [ "$1" = -- ]; then
	for host in $(echo "$due" | cut -d ' ' -f 2); do
		status=0
		plan=$(deploy "$host" "--dry-run $rollback $trial $canary_trial $accept" 2>&1) || status=$?
		# A cluster can spare no sound node until the broken ones, which go first, are mended.
		if [ $status = 1 ] && [ "${due%% *}" = broken ]; then status=0; fi
		if [ $status != 0 ]; then
			printf '%s\n%s\n' "$plan" "no node was changed, since the check of $host failed" >&2
			exit $status
		fi
		if [ "$dry_run" ]; then
			printf '%s:\n%s\n' "$host" "$plan"
		elif echo "$plan" | grep -q 'has no way back'; then
			echo "$host has had no good deployment yet, so it cannot be taken back" >&2
		fi
	done
fi

if [ "$released" ]; then
	ask || stop $?
	canary_trial=''
fi
if [ "$dry_run" ] || [ -z "$due" ]; then exit 0; fi

while read -r _ host node <&3; do
	echo "deploying $release to $node"
	changed="$host,$node $changed"
	if [ "$1" = -- ]; then
		deploy "$host" "--if-new ${canary_trial:-$trial} $accept" || stop $?
	else
		"$@" "$node" "$release" 3<&- || stop $?
	fi
	canary_trial=''
	released="$released
$node"
	ask || stop $?
done 3<<END
$due
END
