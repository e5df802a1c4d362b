"""Packs the shop's orders. It logs with print, and with no times."""

import socket

with socket.create_connection(("127.0.0.1", 6379)) as queue, queue.makefile() as replies:
    while True:
        queue.sendall(b"BLPOP orders 0\r\n")
        number = [replies.readline() for _ in range(5)][-1]
        print("packed order", int(number), flush=True)
