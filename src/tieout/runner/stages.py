"""Keeps what a run read as Parquet, as evidence and for reruns."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote

from tieout.checks.tables import distinct_names
from tieout.datasets.base import Dataset, Stamp
from tieout.engines.base import Engine, ParquetScan, cell
from tieout.errors import TieoutError, suggestion
from tieout.reports.files import write_whole
from tieout.runner.parameters import Parameters
from tieout.sql import select
from tieout.values.types import ColumnType, Kind

FOLDER = Path(".tieout/stages")
_RUN = "run.json"


@dataclass(frozen=True)
class Stage:
    """The folder of one run."""

    folder: Path
    parameters: Parameters
    is_earlier: bool = False

    @classmethod
    def new(cls, project_folder: Path, parameters: Parameters) -> "Stage":
        return cls(project_folder / FOLDER / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}", parameters)

    @classmethod
    def earlier(cls, project_folder: Path, name: str) -> "Stage":
        runs = sorted(each.parent.name for each in (project_folder / FOLDER).glob(f"*/{_RUN}"))
        if not runs:
            raise TieoutError("No run has been staged. Set stage: true on a dataset, and run once.")
        if name != "latest" and name not in runs:
            raise TieoutError(
                f"There is no staged run '{name}'. {suggestion(name, reversed(runs))}"
            )
        folder = project_folder / FOLDER / (runs[-1] if name == "latest" else name)
        run = json.loads((folder / _RUN).read_text(encoding="utf-8"))
        return cls(
            folder, Parameters(date.fromisoformat(run["as_of"]), run["params"]), is_earlier=True
        )

    def keep(
        self, name: str, dataset: Dataset, engine: Engine, redact: Callable[[str], str]
    ) -> Dataset:
        """The dataset as it is read back, so that the checks see exactly the evidence."""
        self.folder.mkdir(parents=True, exist_ok=True)
        relation = dataset.relation
        rows = select(
            {title: cell(n) for n, title in enumerate(distinct_names(relation.names))},
            relation.source,
        )
        write_whole(self._path(name, "parquet"), partial(engine.write, rows, file_format="parquet"))
        dataset.confirm_unchanged()
        about = {
            "label": dataset.label,
            "reading": dataset.reading,
            "files": [
                {"path": str(each.path), "size": each.size, "modified_ns": each.modified_ns}
                for each in dataset.stamps
            ],
            "columns": [
                {
                    "name": title,
                    "kind": each.kind,
                    "has_native_cells": each.has_native_cells,
                    "may_be_dates": each.may_be_dates,
                }
                for title, each in zip(relation.names, relation.types, strict=True)
            ],
            "has_header": dataset.has_header,
            "primary_key": dataset.primary_key,
            "notices": list(dataset.notices()),
            "origins": {title: sorted(each) for title, each in dataset.origins.items()},
            **{
                setting: dict(getattr(dataset, setting))
                for setting in ("decimal", "date_order", "kinds")
            },
        }
        run = {"as_of": str(self.parameters.as_of), "params": dict(self.parameters.values)}
        for path, content in ((self._path(name, "json"), about), (self.folder / _RUN, run)):
            write_whole(
                path,
                partial(
                    Path.write_text, data=redact(json.dumps(content, indent=2)), encoding="utf-8"
                ),
            )
        kept = self.read(name, engine)
        return replace(kept, stamps=(*kept.stamps, *dataset.stamps), provenance=dataset.provenance)

    def read(self, name: str, engine: Engine) -> Dataset:
        if not self._path(name, "json").exists():
            raise TieoutError(
                f"The run {self.folder.name} did not stage '{name}'. Pick another, or run without "
                "--staged."
            )
        about = json.loads(self._path(name, "json").read_text(encoding="utf-8"))
        stamp = Stamp.of(self._path(name, "parquet"))
        found = engine.attach(ParquetScan((stamp.path,)))
        types = tuple(
            ColumnType(
                Kind(column["kind"]),
                has_native_cells=column["has_native_cells"],
                may_be_dates=column["may_be_dates"],
            )
            if stored.is_text
            else stored
            for column, stored in zip(about["columns"], found.types, strict=True)
        )
        return Dataset(
            about["label"],
            replace(found, names=tuple(column["name"] for column in about["columns"]), types=types),
            f"{about['reading']}, staged in {self.folder.name}",
            about["has_header"],
            lambda: about["notices"],
            (stamp,),
            decimal=about["decimal"],
            date_order=about["date_order"],
            kinds={title: Kind(kind) for title, kind in about["kinds"].items()},
            origins={title: frozenset(each) for title, each in about["origins"].items()},
            primary_key=tuple(about["primary_key"]),
        )

    def _path(self, name: str, ending: str) -> Path:
        return (
            self.folder / f"{quote(name, safe='')}.{'about.json' if ending == 'json' else ending}"
        )
