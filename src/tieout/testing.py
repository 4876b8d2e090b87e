"""For test suites."""

from typing import Any

from tieout.api import diff


def assert_reconciled(expected: object, actual: object, **settings: Any) -> None:
    """Fail, with the report as the message, unless the two tables agree.

    The arguments are those of `tieout.diff`.
    """
    __tracebackhide__ = True
    with diff(expected, actual, **settings) as result:
        if not result.ok:
            raise AssertionError(f"The tables do not reconcile.\n\n{result}")
