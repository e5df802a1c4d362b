"""The parts of the formula that the Ansible role does not share. They run on Python 3.6."""
