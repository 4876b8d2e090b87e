"""Keeps a late, stale or half-written file from passing."""

import csv
import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from pathlib import Path

from sqlglot import exp

from tieout.checks.expressions import Scope
from tieout.checks.measures import measure
from tieout.datasets import encoding
from tieout.datasets.base import Context, Dataset, File
from tieout.engines.base import MAX_RECORD_BYTES, Engine
from tieout.errors import TieoutError
from tieout.spec.amounts import EXACT, spelt_span
from tieout.spec.datasets import Control, DatasetSpec
from tieout.sql import as_text, count_rows, select

Locate = Callable[[str, Path], str]
"""From a path in the project file, and the data file that it goes with, to a path on disk."""
_Place = int | re.Pattern[str]


def require_fresh(spec: DatasetSpec, paths: Sequence[Path], as_of: date, locate: Locate) -> None:
    newest = max(paths, key=lambda path: path.stat().st_mtime)
    # A run for an earlier day asks what was fresh at the end of that day.
    end_of_day = datetime.combine(as_of + timedelta(days=1), datetime.min.time()).timestamp()
    age = timedelta(seconds=int(min(time.time(), end_of_day) - newest.stat().st_mtime))
    if spec.max_age is not None and age > spec.max_age:
        raise TieoutError(
            f"{newest} is {spelt_span(age)} old, and max_age allows {spelt_span(spec.max_age)}. A "
            "newer "
            "file has not arrived."
        )
    for path in paths if spec.ready else ():
        marker = Path(locate(spec.ready or "", path))
        if not marker.exists():
            raise TieoutError(
                f"{path} is not ready: {marker} does not exist. Run again once it does."
            )
        if marker.stat().st_mtime_ns < path.stat().st_mtime_ns:
            raise TieoutError(
                f"{path} is not ready: it was written after {marker}. Run again once that is "
                "renewed."
            )


def require_control(
    control: Control, scope: Scope, engine: Engine, context: Context, locate: Locate
) -> None:
    """Holds the rows as they were read against the figures that came with them."""
    dataset = scope.dataset
    texts = control_texts(control.from_, dataset, context, locate)
    places = ({"": control.rows} if control.rows else {}) | dict(control.sum)
    for name, place in places.items():
        what, value, mark = "row count", count_rows(), "."
        if name:
            what, at = f"sum of '{name}'", scope.position(name, "control")
            value = measure(
                scope, exp.Sum(this=exp.column(name, quoted=True)), "sum", "control"
            ).value
            mark = scope.cells.rule(at).sides[0].number.decimal if scope.cells.is_spelt(at) else "."
        [(found,)] = engine.rows(select([as_text(value)], dataset.relation.source))
        stated = stated_figure(texts, place, what, mark)
        if stated != Decimal(found or 0):
            raise TieoutError(
                f"The {what} of {dataset.label} is not what {' and '.join(list(texts)[:3])} says. "
                "It is incomplete or was changed: fetch it again.",
                excerpt=f"{Decimal(found or 0):,f} where {stated:,f} is stated",
            )


def stated_figure(texts: Mapping[str, str], place: _Place, what: str, mark: str = ".") -> Decimal:
    figures = (_figure(label, text, place, what, mark) for label, text in texts.items())
    return reduce(EXACT.add, figures, Decimal(0))


def control_texts(
    where: str, dataset: Dataset | None, context: Context, locate: Locate
) -> dict[str, str]:
    """Each by what it is called. A control file need belong to no dataset."""
    paths = [stamp.path for stamp in dataset.stamps] if dataset else [Path()]
    if dataset and where in ("header", "trailer"):
        lines = [part.titles if where == "header" else part.footer for part in dataset.parts]
        if len(lines) != len(paths) or not all(lines):
            raise TieoutError(
                f"{dataset.label} has no {where} line. State skip or footer, or name a control "
                "file under from."
            )
        return {
            f"the {where} of {path}": "\n".join(each)
            for path, each in zip(paths, lines, strict=True)
        }
    texts = {}
    for name in dict.fromkeys(locate(where, path) for path in paths):
        if not Path(name).is_file():
            raise TieoutError(f"The control file {name} does not exist. Run again once it does.")
        with encoding.as_utf8(File(name, Path(name)), None, context)[0].open(
            encoding="utf-8", errors="replace"
        ) as stream:
            texts[name] = stream.read(MAX_RECORD_BYTES)
    return texts


def _figure(label: str, text: str, place: _Place, what: str, mark: str) -> Decimal:
    if isinstance(place, int):
        line = text.strip().splitlines()[-1] if text.strip() else ""
        separator = next((each for each in "\t;|," if each in line), " ")
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        given = fields[place - 1] if place <= len(fields) else ""
    else:
        given = found[1] if (found := place.search(text)) else ""
    other = "." if mark == "," else ","
    number = re.fullmatch(
        rf"([-+]?)(\d{{1,3}}(?:[{other}' ]\d{{3}})+|\d+)(?:[{mark}](\d+))?(-?)",
        (given or "").strip(),
    )
    if number is None:
        raise TieoutError(
            f"The {what} is not in {label} where control says. The file may be cut short: fetch "
            "it again, or mend control.",
            excerpt=text.strip() or None,
        )
    sign, whole, fraction, trailing = number.groups("")
    return Decimal(f"{trailing or sign}{re.sub('[^0-9]', '', whole)}.{fraction}")
