"""A shop with the blemishes of a real one. A release appends to this file."""

import logging
import random
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
log = logging.getLogger("shop")
Answer = tuple[str, str]


def home(path: str) -> Answer:
    return "200 OK", "<h1>Shop</h1>" + "<p>An offer</p>" * 20


def health(path: str) -> Answer:
    return "200 OK", "ok"


def item(path: str) -> Answer:
    if path.endswith("00"):
        return "404 Not Found", "sold out"
    return "200 OK", f"<h1>{path}</h1>" + "<p>A review</p>" * 10


def search(path: str) -> Answer:
    time.sleep(0.02)
    if random.random() < 0.03:
        raise TimeoutError(f"the index took too long for query {random.randrange(10**6)}")
    return "200 OK", "<li>A result</li>" * 10


def order(path: str) -> Answer:
    number = random.randrange(10**6)
    if random.random() < 0.1:
        log.error("card declined for order %d, asking for another", number)
    with socket.create_connection(("127.0.0.1", 6379)) as queue:
        queue.sendall(b"RPUSH orders %d\r\n" % number)
        queue.recv(64)
    return "200 OK", f"<p>Thank you. Your order has the number {number}.</p>"


def each_request(path: str) -> None:
    """Runs before any page."""


def app(environ: dict[str, Any], start: Callable[..., object]) -> Iterable[bytes]:
    path = environ["PATH_INFO"]
    each_request(path)
    pages = {"": home, "health": health, "item": item, "search": search, "order": order}
    page = pages.get(path.split("/")[1])
    try:
        status, body = page(path) if page else ("404 Not Found", "no such page")
    except Exception:
        log.exception("Exception on %s", path)
        status, body = "500 Internal Server Error", "sorry"
    start(status, [("Content-Type", "text/html"), ("Content-Length", str(len(body)))])
    return [body.encode()]
