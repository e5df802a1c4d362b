"""A worker with no port, which takes its jobs from Redis."""

import logging
import socket

import jobs

logging.basicConfig(level=logging.INFO, format="[%(asctime)s: %(levelname)s/MainProcess] %(message)s")
jobs.log.info("waiting for jobs on %s", jobs.QUEUE)
with socket.create_connection(("127.0.0.1", 6379)) as queue, queue.makefile() as replies:
    while True:
        queue.sendall(f"BLPOP {jobs.QUEUE} 0\r\n".encode())
        job = int([replies.readline() for _ in range(5)][-1])
        try:
            jobs.each_job(job)
            jobs.send(job)
        except Exception:
            jobs.log.exception("job %d raised", job)
