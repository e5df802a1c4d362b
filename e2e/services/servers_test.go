//go:build e2e

package services

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readyd/readyd/e2e/lab"
)

func TestRedis(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tls, wary := s.certify(t, "root")
	const start = "redis-server --daemonize yes --dir /run --save '' "
	s.run(t, start+`--port 6379 --requirepass secret --unixsocket /run/redis.sock --repl-diskless-sync-delay 0 \
			--tls-port 6380 --tls-cert-file /run/tls/cert --tls-key-file /run/tls/key --tls-auth-clients no \
			--user probe on '>word' +info +ping --user mute on '>word' +ping
		`+start+`--port 6381 --dbfilename replica.rdb --masterauth secret --replicaof 127.0.0.1 6390
		`+start+`--port 6382 --cluster-enabled yes
		`+start+`--port 6383 --dbfilename slow.rdb --enable-debug-command yes`).Expect(t, 0)
	s.until(t, "for port in 6379 6381 6382 6383; do redis-cli -p $port ping; done")
	const redis, replica = "type = 'redis'", "address = 'localhost:6381'"
	s.sees(t, redis,
		works("password = 'secret', role = 'master'"),
		clearlyNot("password = 'secret', role = 'replica'", "it is a master, not a replica"),
		works("address = 'unix:/run/redis.sock', user = 'probe', password = 'word'"),
		works("address = '127.0.0.1:6380', password = 'secret', "+tls),
		broken("address = '127.0.0.1:6380', password = 'secret', "+wary, "unknown authority"),
		broken("", "wants a login"),
		broken("password = 'wrong'", "the login was refused"),
		cannotTell("user = 'mute', password = 'word'", "may not run INFO"),
		broken(replica, "link to its master is down"), // it has never synced
		broken("address = '127.0.0.1:6382'", "its cluster is down"),
		clearlyNot("address = '127.0.0.1:6390'", "connection refused"),
	)

	s.run(t, "redis-cli -p 6381 replicaof 127.0.0.1 6379; redis-cli -p 6383 debug populate 9000; redis-cli -p 6383 save; redis-cli -p 6383 shutdown").Expect(t, 0)
	s.until(t, "redis-cli -p 6381 info | grep master_link_status:up && ! redis-cli -p 6383 ping")
	s.run(t, start+"--port 6384 --dbfilename slow.rdb --key-load-delay 20000 --loading-process-events-interval-bytes 1024").Expect(t, 0)
	s.until(t, "redis-cli -p 6384 ping")
	s.sees(t, redis, works(replica+", role = 'replica'"), broken("address = '127.0.0.1:6384'", "still loading"))

	s.run(t, "redis-cli -a secret shutdown").Expect(t, 0)
	s.until(t, "redis-cli -p 6381 info | grep master_link_status:down")
	s.sees(t, redis, broken(replica, "link to its master is down"))
}

func TestRedisThatRefusesWrites(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const start = "redis-server --daemonize yes --dir /run --save '' --repl-diskless-sync-delay 0 --enable-debug-command yes --port "
	s.run(t, "for port in 6381 6382 6383; do "+start+`$port; done
		`+start+`6384 --min-replicas-to-write 1
		`+start+`6385 --min-replicas-to-write 2
		`+start+`6386 --min-replicas-to-write 1 --user probe on '>word' +info +ping
		for master in 6385 6386; do `+start+`1$master --dbfilename $master.rdb --replicaof 127.0.0.1 $master; done`).Expect(t, 0)
	s.until(t, "for port in 6381 6382 6383 6384; do redis-cli -p $port ping; done; for port in 6385 6386; do redis-cli -p $port info | grep good_slaves:1; done")
	s.run(t, `fill() { redis-cli -p $1 debug populate 5000 k 1000; redis-cli -p $1 config set maxmemory-policy $2 maxmemory 3mb; }
		fill 6381 noeviction; fill 6382 volatile-lru; fill 6383 allkeys-lru`).Expect(t, 0)
	s.until(t, `for port in 6381 6382 6383 6384 6385 6386; do redis-cli -p $port set a b | grep -o '^[A-Z]*'; done | xargs | grep -x 'OOM OOM OK NOREPLICAS NOREPLICAS OK'`)
	s.sees(t, "type = 'redis'",
		broken("address = 6381", "over maxmemory"),
		broken("address = 6382", "over maxmemory"),
		works("address = 6383"),
		broken("address = 6384", "min-replicas-to-write"),
		broken("address = 6385", "min-replicas-to-write"),
		works("address = 6386"),
		works("address = 16385"),
		cannotTell("address = 6386, user = 'probe', password = 'word'", "let the user run CONFIG GET"),
	)
}

// healthServer is gRPC's own health service. The file /run/stop turns it NOT_SERVING.
const healthServer = `
import concurrent.futures, os, time
import grpc
from grpc_health.v1 import health, health_pb2_grpc

def serve(servicer, *addresses):
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(4))
    if servicer:
        health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
        pair = [open("/run/tls/" + name, "rb").read() for name in ("key", "cert")]
        server.add_secure_port("127.0.0.1:50443", grpc.ssl_server_credentials([pair]))
    for address in addresses:
        server.add_insecure_port(address)
    server.start()
    return server

servicer = health.HealthServicer()
for name, status in {"shop.Cart": 1, "shop.Mail": 2, "shop.New": 0, "x" * 200: 1}.items():
    servicer.set(name, status)
servers = serve(servicer, "127.0.0.1:50051", "unix:/run/grpc.sock"), serve(None, "127.0.0.1:50052")
open("/run/started", "w")
while not os.path.exists("/run/stop"):
    time.sleep(0.05)
servicer.enter_graceful_shutdown()
open("/run/stopped", "w")
time.sleep(3600)
`

func TestGRPC(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tls, wary := s.certify(t, "root")
	cache, _ := os.UserCacheDir()
	python := filepath.Join(cache, "readyd/venv/bin/python")
	if r := s.run(t, python+" -c 'import grpc_health'"); r.Code != 0 {
		t.Fatalf("grpcio-health-checking is not installed; run .ci/install-python\n%s", r)
	}
	s.node.Start(t, s.shell("exec "+python+" "+lab.WriteFile(t, filepath.Join(lab.Dir(t), "server.py"), healthServer))...)
	s.until(t, "/etc/init.d/nginx start; test -e /run/started")
	const grpc, plain = "type = 'grpc'", "address = 'localhost:50051'"
	s.sees(t, grpc,
		works(plain),
		works(plain+", service = 'shop.Cart'"),
		works(plain+", service = '"+strings.Repeat("x", 200)+"'"),
		clearlyNot(plain+", service = 'shop.Mail'", "the service shop.Mail is NOT_SERVING"),
		clearlyNot(plain+", service = 'shop.Typo'", "does not know the service shop.Typo"),
		broken(plain+", service = 'shop.New'", "UNKNOWN"),
		works("address = 'unix:/run/grpc.sock'"),
		works("address = '127.0.0.1:50443', "+tls),
		broken("address = '127.0.0.1:50443', "+wary, "unknown authority"),
		broken("address = '127.0.0.1:50443'", "127.0.0.1:50443: "),
		broken("address = '127.0.0.1:50052'", "no health service"),
		broken("address = '127.0.0.1:80'", "127.0.0.1:80: "),
		clearlyNot("address = '127.0.0.1:50053'", "connection refused"),
	)
	s.until(t, "touch /run/stop; test -e /run/stopped")
	s.sees(t, grpc, clearlyNot(plain, "the server is NOT_SERVING"))
}

func TestDNS(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	long := strings.Repeat("v", 250)
	s.run(t, `printf 'search shop.test\nnameserver 127.0.0.9\nnameserver 127.0.0.1\n' >/run/resolv.conf; mount --bind /run/resolv.conf /etc/resolv.conf
		echo '10.0.0.99 listed.shop.test' >/run/hosts; mount --bind /run/hosts /etc/hosts
		dnsmasq --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces --listen-address=127.0.0.1 --local=/shop.test/ \
			--host-record=db.shop.test,10.0.0.12,fd00::12 --host-record=six.shop.test,fd00::6 --cname=www.shop.test,db.shop.test \
			--mx-host=shop.test,mail.shop.test,10 --srv-host=_pg._tcp.shop.test,db.shop.test,5432,1,2 \
			--dns-rr=shop.test,6,026e73000a66697273742e6c6173740474657374000000000700000001000000020000000300000004 --txt-record=shop.test,release=1.4.2 --txt-record=long.shop.test,`+long+","+long+","+long+",end").Expect(t, 0)
	shared := []sight{
		works("name = 'db.shop.test'"),
		works("name = 'DB.shop.test.', record = 'A', expect = '10.0.0.12'"),
		clearlyNot("name = 'db.shop.test', expect = '10.0.0.1'", "no answer for db.shop.test matches '10.0.0.1'"),
		works(`name = 'www.shop.test', expect = '^10\.0\.'`),
		works("name = 'db.shop.test', expect = 'fd00:0::12'"),
		works("name = 'six.shop.test'"),
		clearlyNot("name = 'six.shop.test.', record = 'A'", "six.shop.test"),
		clearlyNot("name = 'gone.shop.test.'", "gone.shop.test"),
		works("name = 'www.shop.test', record = 'CNAME', expect = '^db.shop.test$'"),
		clearlyNot("name = 'db.shop.test', record = 'CNAME'", "has no CNAME record"),
		works("name = 'shop.test', record = 'MX', expect = '^10 mail.shop.test.$'"),
		works("name = '_pg._tcp.shop.test', record = 'SRV', expect = '^1 2 5432 db'"),
		works("name = 'shop.test', record = 'TXT', expect = '=${deployment}$'"),
		works("name = 'long.shop.test', record = 'TXT', expect = '^v{750}end$'"), // too long for UDP
		works(`name = 'shop.test', record = 'SOA', expect = '^ns\. first\\\.last\.test\. 7 1 2 3 4$'`),
		works("name = '10.0.0.12', record = 'PTR', expect = '^db'"),
		works("name = 'fd00::6', record = 'PTR', expect = '^six'"),
		broken("name = 'elsewhere.test.'", "elsewhere.test"),
	}
	s.sees(t, "type = 'dns'", append(shared, works("name = 'db'"), works("name = 'localhost', expect = '127.0.0.1'"), works("name = 'listed.shop.test'"))...)
	s.sees(t, "type = 'dns', server = 'localhost'", append(shared, clearlyNot("name = 'listed.shop.test'", "NXDOMAIN"))...)
	s.sees(t, "type = 'dns', server = '127.0.0.9:53'", broken("name = 'listed.shop.test'", "connection refused"))
}
