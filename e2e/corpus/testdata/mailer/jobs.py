"""What the mailer does with a job. A release appends to this file."""

import hashlib
import logging
import random

log = logging.getLogger("mailer")
QUEUE = "mails"


def send(job: int) -> None:
    signature = hashlib.pbkdf2_hmac("sha256", b"%d" % job, b"mailer", 500).hex()[:12]
    if random.random() < 0.04:
        log.error("mailbox of user%d@example.org is full", job)
    else:
        log.info("sent mail %d with signature %s", job, signature)


def each_job(job: int) -> None:
    """Runs before send."""
