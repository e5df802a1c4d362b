"""Prints a line for each test case of the JUnit report on standard input."""

import sys

from junitparser import JUnitXml

report = JUnitXml.fromstring(sys.stdin.buffer.read())
claimed = (report.tests, report.failures, report.errors)
report.update_statistics()
assert claimed == (report.tests, report.failures, report.errors), claimed
for suite in report:
    for case in suite:
        results = [f"{type(r).__name__}: {r.message}" for r in case.result]
        print(case.classname, case.name, *(results or ["passed"]), case.system_out or "")
