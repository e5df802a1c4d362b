"""The service of lab.Pool: shop.py RELEASE LOG REDIS_HOST. A release's name says what is wrong with it."""

import itertools
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import Counter, Histogram, generate_latest

release, log, redis = sys.argv[1:]
requests = Counter("http_requests", "Requests served.", ["code"])
seconds = Histogram("http_request_seconds", "Time to serve a request.")
serial = itertools.count()
leaked = []


def redis_answers():
    try:
        with socket.create_connection((redis, 6379)) as conn:
            conn.sendall(b"PING\r\n")
            return conn.recv(16).startswith(b"+PONG")
    except OSError:
        return False


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/metrics":
            self.answer(200, generate_latest())
        elif self.path == "/healthz":
            self.answer(200 if redis_answers() else 503, release.encode())
        else:
            self.sell()

    def sell(self):
        with seconds.time():
            time.sleep(0.5 if "slow" in release else 0.1)
        if "leaky" in release and len(leaked) < 50:
            leaked.append(b"x" * (2 << 20))
        code = 500 if "errors" in release and next(serial) % 10 < 3 else 200
        requests.labels(code).inc()
        self.answer(code, release.encode())

    def answer(self, code, body):
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


server = Server(("", 8080), Shop)
with open(log, "a") as out:
    if "grumpy" in release:
        print("ERROR cannot load the tax tables", file=out)
    print(f"shop {release} is listening", file=out)
server.serve_forever()
