#!/usr/bin/env bash
# Has a release write a state folder, and keeps it with what that release said of it.
# Usage: record.sh BINARY FOLDER, where FOLDER holds the readyd.toml to run.
set -euo pipefail
binary=$(realpath "$1")
folder=$(realpath "$2")
work=$(mktemp -d)
export READYD_SOCKET=$work/sock binary folder

"$binary" serve --config "$folder/readyd.toml" --state-dir "$work/state" --listen '' &
export agent=$!
trap 'kill "$agent" 2>/dev/null || true; rm -rf "$work"' EXIT

deploy() {
	"$binary" begin "$1" --deployment "$2"
	"$binary" wait "$1"
}

stop() {
	"$binary" status --json >"$folder/status.json" || true # not every role is ready
	"$binary" history --json >"$folder/history.json"
	kill "$agent"
}
export -f stop

until [ -S "$READYD_SOCKET" ]; do
	kill -0 "$agent"
	sleep 0.1
done
"$binary" begin marked --deployment 1
"$binary" mark marked "done"
"$binary" wait marked
deploy held 1
"$binary" hold held --why "a new kernel"
"$binary" begin failed --deployment 1 --deadline 10ms
"$binary" wait failed --fail-fast || true

if grep -q role.changing "$folder/readyd.toml"; then
	"$binary" begin trying --deployment 1
	deploy changing 1
	deploy changing 2
	# The agent is stopped by the command, as by a package that upgrades it.
	"$binary" deploy changing --deployment 3 -- bash -c 'stop; exit 1' || true
else
	stop
fi
wait "$agent"
rm -rf "${folder:?}/state" "$work/state/lock"
cp -r "$work/state" "$folder/state"
