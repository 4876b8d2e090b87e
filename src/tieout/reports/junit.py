"""The results as JUnit XML, which CI systems show as tests."""

from collections.abc import Sequence
from pathlib import Path

from lxml import etree

from tieout.reports import terminal
from tieout.reports.words import visible
from tieout.result import CheckResult, Status

_ELEMENTS = {Status.FAILED: "failure", Status.ERROR: "error"}


def write(results: Sequence[CheckResult], path: Path) -> None:
    statuses = [result.status for result in results]
    totals = {
        "tests": len(results),
        "failures": statuses.count(Status.FAILED),
        "errors": statuses.count(Status.ERROR),
    }
    attributes = {"name": "tieout", **{name: str(count) for name, count in totals.items()}}
    suites = etree.Element("testsuites", attributes)
    suite = etree.SubElement(suites, "testsuite", attributes)
    for result in results:
        case = etree.SubElement(
            suite, "testcase", classname=f"tieout.{result.kind}", name=visible(result.name)
        )
        if result.status in _ELEMENTS:
            report = etree.SubElement(
                case, _ELEMENTS[result.status], message=visible(result.summary)
            )
        else:
            report = etree.SubElement(case, "system-out")
        report.text = terminal.as_text([result])
    path.write_bytes(
        etree.tostring(suites, encoding="utf-8", xml_declaration=True, pretty_print=True)
    )
