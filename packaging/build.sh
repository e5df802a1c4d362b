#!/bin/sh
# usage: packaging/build.sh ARCH BIN DIST
#
# Writes a DEB and an RPM of what was built in BIN to DIST. make packages runs it,
# and sets VERSION, PACKAGER, SOURCE_DATE_EPOCH, GO and NFPM.
set -eu
umask 022

ARCH=$1 bin=$2
mkdir -p "$3"
dist=$(cd "$3" && pwd)
STAGE=$(mktemp -d)
trap 'rm -rf "$STAGE"' EXIT

# Both formats sort 1.0~rc1 before 1.0, and RPM allows no hyphen.
VERSION=$(echo "$VERSION" | tr - '~')
case $VERSION in
[!0-9]* | *[!A-Za-z0-9.+~]* | "")
	echo "VERSION must look like 1.2.3 or 1.2.3-rc1" >&2
	exit 2
	;;
esac
export ARCH VERSION

DESTDIR=$STAGE PREFIX=/usr SYSTEM=yes BIN=$bin packaging/install.sh install
gzip -9n "$STAGE"/usr/share/man/man1/*.1

# The binary is static, so it carries its libraries and owes their notices.
{
	echo "readyd is built with the following works, each under its own terms."
	{
		echo "Go $($GO env GOROOT)"
		$GO list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/readyd
	} | LC_ALL=C sort -u | while read -r module folder; do
		printf '\n==== %s\n\n' "$module"
		find "$folder/" -maxdepth 1 -type f \( -iname 'LICEN[CS]E*' -o -name 'COPYING*' -o -name 'NOTICE*' \) |
			LC_ALL=C sort | while read -r notice; do cat "$notice"; done
	done
} >"$STAGE/usr/share/doc/readyd/third-party-licenses"

cat >"$STAGE/changelog.yaml" <<END
- semver: "$VERSION-1"
  date: $(date -u -d "@$SOURCE_DATE_EPOCH" +%Y-%m-%dT%H:%M:%SZ)
  packager: "$PACKAGER"
  deb: { urgency: medium, distributions: [stable] }
  changes: [{ note: "Version $VERSION." }]
END

# These two run before the package is unpacked, so each carries the scripts that it sources, and the binary.
gzip -n <"$bin/readyd" | base64 -w 4000 | sed 's/^/#:/' >"$STAGE/binary"
for script in packaging/deb/preinst packaging/rpm/pre; do
	while IFS= read -r line; do
		case $line in
		". packaging/"*) cat "${line#. }" ;;
		*) printf '%s\n' "$line" ;;
		esac
	done <$script | cat - "$STAGE/binary" >"$STAGE/${script##*/}"
done

# nfpm expands variables in only some of its keys, and takes no pattern for files of type doc.
sed "s|\${STAGE}|$STAGE|g" packaging/nfpm.yaml >"$STAGE/nfpm.yaml"
for file in "$STAGE"/usr/share/man/man1/* "$STAGE"/usr/share/doc/readyd/* "$STAGE"/usr/share/doc/readyd/reference/*; do
	[ -f "$file" ] || continue
	echo "  - { packager: rpm, src: '$file', dst: '${file#"$STAGE"}', type: doc }"
done >>"$STAGE/nfpm.yaml"

for format in deb rpm; do
	$NFPM package --config "$STAGE/nfpm.yaml" --packager $format --target "$dist"
done
