#!/bin/bash
# Sets up, in the guest, all that examples/shop.toml and docs/probes.md describe.
set -eu
cd /
echo '127.0.0.1 db.example.com payments.example.com' >>/etc/hosts
mkdir -p /var/lib/shop /tmp/shop/{DEBIAN,opt/shop,lib/systemd/system}
mount -t tmpfs -o size=10M none /var/lib/shop
echo 'environment = production' | install -m 640 -g www-data /dev/stdin /etc/shop/shop.conf
echo secret >/etc/shop/probe-password

cat >/tmp/shop/DEBIAN/control <<END
Package: shop
Version: 1.4.2-1
Architecture: all
Maintainer: none
Description: a shop
END
cat >/tmp/shop/lib/systemd/system/shop.service <<END
[Service]
User=www-data
ExecStart=/usr/bin/gunicorn --timeout 0 --chdir /opt/shop shop:app
END
cat >/tmp/shop/opt/shop/shop.py <<'END'
import collections, os, sys
served = collections.Counter()
def app(environ, start):
    path = environ["PATH_INFO"]
    code, body = 200, '{"status": "ok", "version": "1.4.2"}'
    if path == "/metrics":
        body = "".join(f'http_requests_total{{code="{c}"}} {n}\n' for c, n in served.items())
    elif path == "/complain":
        print("ERROR: out of stock", file=sys.stderr, flush=True)
    elif path != "/health" and os.path.exists("/run/buggy"):
        code = 500
    served[code] += 1
    start(f"{code} Status", [("Content-Type", "text/plain")])
    return [body.encode()]
END
dpkg-deb -Znone --build /tmp/shop /tmp/shop.deb
dpkg -i /tmp/shop.deb

cat >/etc/nginx/conf.d/shop.conf <<END
server {
  listen 443 ssl;
  ssl_certificate /etc/shop/cert.pem;
  ssl_certificate_key /etc/shop/key.pem;
}
END
echo 'replicaof 127.0.0.1 6380' >>/etc/redis/redis.conf
systemd-run --unit master redis-server --port 6380 --dir /tmp --repl-diskless-sync-delay 0
mkdir -p /opt/shop/{bin,releases/1.4.2}
ln -s releases/1.4.2 /opt/shop/current
printf '#!/bin/sh\necho up to date\n' | install /dev/stdin /opt/shop/bin/migrate
systemctl start shop nginx postgresql redis-server readyd
runuser -u postgres -- psql -v ON_ERROR_STOP=1 <<END
create user probe password 'secret';
create database shop;
\c shop
create table schema_migrations as select 42 as version;
grant select on schema_migrations to probe;
END
