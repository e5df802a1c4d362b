"""Drives readyd on a managed node, for the Salt formula and the Ansible role.

It needs only the standard library, and runs on Python 3.6.
After a change, packaging/ansible/copy-library.sh brings it to the Ansible collection.
"""

from .agent import ANY, Agent, Outcome, Statement
from .command import ReadydError, text
from .dropin import configure, unconfigure
from .services import verify_services

__all__ = [
    "ANY",
    "Agent",
    "Outcome",
    "ReadydError",
    "Statement",
    "configure",
    "text",
    "unconfigure",
    "verify_services",
]
