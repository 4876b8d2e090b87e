"""The report as one HTML page that needs nothing else, and as a fragment of one for notebooks."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tieout.reports import outline, words
from tieout.result import CheckResult

ROWS_ON_A_PAGE = 1_000
_ROWS_IN_A_NOTEBOOK = 10

_templates = Environment(
    loader=PackageLoader("tieout.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(outline=outline, words=words)


def write(results: Sequence[CheckResult], path: Path) -> None:
    page = _templates.get_template("page.html").render(
        results=results, most_rows=ROWS_ON_A_PAGE, made=words.now(), styled=True
    )
    path.write_text(page, encoding="utf-8")


def fragment(
    results: Sequence[CheckResult], most_rows: int = _ROWS_IN_A_NOTEBOOK, *, styled: bool = True
) -> str:
    return _templates.get_template("report.html").render(
        results=results, most_rows=most_rows, styled=styled
    )
