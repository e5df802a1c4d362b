"""A small web app that readyd has never heard of. usage: app.py PORT [FAULT]"""

import http.server
import os
import socketserver
import sys
import threading
import time

FAULT = "".join(sys.argv[2:]) or os.environ.get("FAULT", "")


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        status = "DOWN" if FAULT == "sick" else "UP"
        pages = {"/": "welcome", "/api/health": f'{{"status": "{status}"}}'}
        self.send_response(200 if self.path in pages else 404)
        self.end_headers()
        self.wfile.write(pages.get(self.path, "").encode())

    do_GET = answer  # noqa: N815

    def log_message(self, *_):
        pass


def crash():
    time.sleep(2)
    print("lost the flux capacitor", flush=True)
    os._exit(70)


if FAULT == "crash":
    threading.Thread(target=crash).start()
if FAULT == "greedy":
    print("loading the whole catalogue", flush=True)
    hoard = b"x" * (1 << 28)
socketserver.TCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer(("", int(sys.argv[1])), Handler).serve_forever()
