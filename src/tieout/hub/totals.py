"""Keeps the tables of a totals check. A run with the same figures as the last adds no rows."""

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tieout.checks import itemizing
from tieout.checks.tables import SqlTable
from tieout.hub import dimensions
from tieout.hub import tables as t
from tieout.result import CheckResult
from tieout.sql import Sql, as_text, call, column, count_rows, select
from tieout.values.digest import digest

if TYPE_CHECKING:
    from tieout.hub.recording import Recording

_TABLES = {"summary": t.recon_summary, "detail": t.recon_detail}
_FIGURES = 5
"""Metric, source, target, difference and verdict come last."""


def keep(run: "Recording", result: CheckResult, previous_run_id: int | None) -> dict[str, Any]:
    """Gives the columns of the run that lead to the rows."""
    if result.kind != "totals":
        return {}
    engine, run_id = run.engine, run.stamp.run_id
    stored = {
        name: engine.store(_rows(table))
        for name, table in result.tables.items()
        if isinstance(table, SqlTable)
    }
    names = [each.name for each in t.recon_summary.c][1:]
    row = digest([(column(name), True) for name in names])
    sums = [
        engine.rows(select([count_rows(), call("sum", call("for_summing", row, 0))], each))
        for each in stored.values()
    ]
    figures = dimensions.digest(repr(sums))[:32]
    same = sa.select(t.run.c.totals_run_id).filter_by(run_id=previous_run_id, totals_digest=figures)
    if (holder := run.link.scalar(same)) is None:
        for name, rows in stored.items():
            numbered = select({"run_id": run_id} | {each: column(each) for each in names}, rows)
            run.store.insert(run.link, _TABLES[name], engine.batches(numbered))
    return {"totals_digest": figures, "totals_run_id": holder or run_id}


def _rows(table: SqlTable) -> Sql:
    texts = {each.field.name: as_text(each.stored) for each in table.outputs}
    group = dict(list(texts.items())[:-_FIGURES])
    metric, source, target, difference, verdict = list(texts.values())[-_FIGURES:]
    columns = {
        "group_values": itemizing.json_object(group),
        "metric": metric,
        "source_value": call("replace_all", source, r"\x00", ""),
        "target_value": call("replace_all", target, r"\x00", ""),
        "difference": itemizing.amount(difference),
        "verdict": verdict,
    }
    return select(columns, table.source, where=table.where)
