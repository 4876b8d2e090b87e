"""Compares two uploaded files. No setting can name a path, a URL or SQL."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field
from ruamel.yaml import YAML

from tieout.checks.rows.plan import SIDE_NAMES
from tieout.datasets.files import open_files
from tieout.engines.base import cell
from tieout.errors import TieoutError
from tieout.result import CheckResult, failure
from tieout.runner import diff
from tieout.runner.guarded import stored
from tieout.runner.matching import match_files
from tieout.runner.rewording import with_settings
from tieout.runner.workspace import Workspace, explained
from tieout.spec.files import FileSpec
from tieout.spec.matching import MatchSpec
from tieout.spec.schemas import SchemaSpec
from tieout.sql import as_text, select
from tieout.web.filters import Given, Text
from tieout.web.uploads import Upload, Uploads

_MEMORY, _ROWS_SHOWN, _COLUMNS_SHOWN = "1GB", 4, 200
_Order = Literal["dmy", "mdy", "ymd"] | None


class Settings(Given):
    key: list[Text] = []  # noqa: RUF012
    ignore: list[Text] = []  # noqa: RUF012
    column: list[Text] = Field([], description="The columns that `tolerance` and `paired` are of.")
    tolerance: list[Text] = []  # noqa: RUF012
    paired: list[Text] = Field(
        [], description="Each column's name in the target, where it differs."
    )
    amount: Text | None = None
    kind: Literal["rows", "match"] = "rows"
    within: Text | None = None
    leeway: Text | None = None
    fee: Text | None = None
    opposite: bool = False
    source_amount: Text | None = None
    target_amount: Text | None = None
    source_date: Text | None = None
    target_date: Text | None = None
    source_reference: Text | None = None
    target_reference: Text | None = None
    trim: bool = False
    ignore_case: bool = False
    source_sheet: Text | None = None
    target_sheet: Text | None = None
    source_date_order: _Order = None
    target_date_order: _Order = None
    source_decimal: Literal[".", ","] | None = None
    target_decimal: Literal[".", ","] | None = None

    def reading(self, side: str) -> dict[str, str]:
        names = {"part": "sheet", "date_order": "date_order", "decimal": "decimal"}
        return {
            name: value for name, own in names.items() if (value := getattr(self, f"{side}_{own}"))
        }

    def of_the_check(self) -> dict[str, Any]:
        if self.kind == "match":
            sided = {
                role: {
                    side: name for side in SIDE_NAMES if (name := getattr(self, f"{side}_{role}"))
                }
                for role in ("amount", "date", "reference")
            }
            stated = self.model_dump(include={"kind", "within", "fee", "opposite"}) | sided
            return {
                name: value
                for name, value in (stated | {"tolerance": self.leeway}).items()
                if value
            }
        by_column = {
            name: {
                column: value.strip()
                for column, value in zip(self.column, values, strict=False)
                if value.strip()
            }
            for name, values in (("tolerance", self.tolerance), ("map", self.paired))
        }
        plain = self.model_dump(include={"key", "ignore", "amount", "trim", "ignore_case"})
        return {"kind": "rows"} | {
            name: value for name, value in (plain | by_column).items() if value
        }


@dataclass(frozen=True)
class Preview:
    name: str
    reading: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str | None, ...], ...] = ()


def _files(upload: Upload, settings: Settings) -> list[FileSpec]:
    return [
        FileSpec.of(file=path, **settings.reading(side))
        for side, path in zip(SIDE_NAMES, upload.paths, strict=True)
    ]


def previews(uploads: Uploads, upload: Upload, settings: Settings) -> list[Preview]:
    found = []
    with uploads.turn(), Workspace(_MEMORY) as workspace:
        for path, spec in zip(upload.paths, _files(upload, settings), strict=True):
            try:
                dataset = stored(
                    workspace.engine,
                    open_files(spec, workspace.engine, workspace.context()),
                    _ROWS_SHOWN,
                )
            except TieoutError:  # The comparison says why.
                found.append(Preview(path.name))
                continue
            names = dataset.relation.names[:_COLUMNS_SHOWN]
            cells = [as_text(cell(n)) for n in range(len(names))]
            rows = workspace.engine.rows(select(cells, dataset.relation.source)) if cells else []
            found.append(Preview(path.name, dataset.reading, names, tuple(rows)))
    return found


@contextmanager
def compared(uploads: Uploads, upload: Upload, settings: Settings) -> Iterator[CheckResult]:
    def said(text: str) -> str:
        return upload.hiding(with_settings(text))

    with uploads.turn(), Workspace(_MEMORY) as workspace:
        try:
            given = settings.of_the_check()
            del given["kind"]
            sides = [diff.Side(each) for each in _files(upload, settings)]
            if settings.kind == "match":
                result = match_files(workspace, sides, MatchSpec.of(**given))
            else:
                [result] = diff.diff(workspace, sides, SchemaSpec.of(**given), many=False)
        except Exception as error:
            result = failure("diff", "rows", explained(error).replace(str(workspace.folder), ""))
        yield replace(
            result,
            summary=said(result.summary),
            notices=tuple(map(said, result.notices)),
            inputs=tuple(replace(each, label=upload.hiding(each.label)) for each in result.inputs),
            causes=tuple(
                replace(each, setting=each.setting and with_settings(each.setting, whole=True))
                for each in result.causes
            ),
        )


def as_project(upload: Upload, settings: Settings, result: CheckResult) -> str:
    """With the key that was found, which a recorded check must state."""
    check = {"kind": "", "source": "source", "target": "target"} | settings.of_the_check()
    if check["kind"] == "rows":
        check |= {"key": list(result.key)} if result.key else {"no_key": True}
    is_same_name = len({each.name.casefold() for each in upload.paths}) == 1
    datasets = {
        side: {"file": f"{side}/" * is_same_name + path.name, **settings.reading(side)}
        for side, path in zip(SIDE_NAMES, upload.paths, strict=True)
    }
    YAML().dump({"datasets": datasets, "checks": {"comparison": check}}, text := io.StringIO())
    return "# Put the two files where this says, and run `tieout run`.\n" + text.getvalue().replace(
        "${", "$${"
    )
