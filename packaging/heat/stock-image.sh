#!/bin/sh
# Installs readyd at a server's first boot, and tells Heat whether a role becomes ready.
# stock-image.yaml puts this beside a file for each of its settings.
cd "$(dirname "$0")" || exit

# Heat would wait for its time-out, and readyd may not be there to tell it.
give_up() {
	printf 'X-Auth-Token: %s\n' "$(cat token)" |
		curl -fsS --retry 5 --max-time 60 --output /dev/null --header @- --header 'Content-Type: application/json' \
			--data "{\"status\": \"FAILURE\", \"reason\": \"$1\", \"id\": \"node\"}" --url "$(cat endpoint)"
	exit 1
}

curl -fsSL --retry 5 --retry-connrefused --max-time 300 --output package --url "$(cat package_url)" ||
	give_up "cannot download package_url"
echo "$(cat package_sha256)  package" | sha256sum --check --status ||
	give_up "the package does not match package_sha256"
if command -v dpkg >/dev/null; then
	DEBIAN_FRONTEND=noninteractive dpkg --install package
else
	rpm --upgrade package
fi || give_up "cannot install the package; see /var/log/cloud-init-output.log"

readyd config install heat --comment "Written by Heat at first boot" <./config ||
	give_up "readyd refused the parameter config; see /var/log/cloud-init-output.log"
systemctl start readyd || give_up "readyd did not start; see its journal"

role=$(cat role) deployment=$(cat deployment)
readyd begin "$role" --deployment "$deployment" &&
	readyd wait "$role" --deployment "$deployment" --fail-fast --timeout 24h
readyd heat signal --exit-code $? --role "$role" --proof --id node --url "$(cat endpoint)" --token-file token
