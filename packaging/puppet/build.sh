#!/bin/sh
# Usage: packaging/puppet/build.sh VERSION DIST
# Writes the tarball that `puppet module install` takes, and one with no folder at its top for r10k.
# They have a folder of their own, since Ansible's has the same name. It needs only GNU tar and gzip.
set -eu
name=readyd-readyd-$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cp -R packaging/puppet/readyd "$stage/$name"
cp LICENSE "$stage/$name/"
cp docs/puppet.md "$stage/$name/README.md"
sed -i "s/^  \"version\": .*/  \"version\": \"$1\",/" "$stage/$name/metadata.json"
mkdir -p "$2/puppet"
pack() {
	tar --create --gzip --format=ustar --sort=name --owner=0 --group=0 --numeric-owner \
		--mode=u+rw,go=rX --mtime="@$SOURCE_DATE_EPOCH" "$@"
}
(cd "$stage" && pack "$name") >"$2/puppet/$name.tar.gz"
(cd "$stage/$name" && pack -- *) >"$2/puppet/readyd-r10k-$1.tar.gz"
