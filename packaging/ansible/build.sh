#!/bin/sh
# Usage: packaging/ansible/build.sh VERSION DIST
# Writes the tarball that `ansible-galaxy collection install` takes. It needs ansible-galaxy.
set -eu
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cp -RL packaging/ansible/. LICENSE "$stage"
sed -i "s/^version: .*/version: $1/" "$stage/galaxy.yml"
ansible-galaxy collection build --force --output-path "$2/ansible" "$stage"
