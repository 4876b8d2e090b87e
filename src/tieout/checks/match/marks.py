"""Amounts that carry their direction behind them, as in 5.00 DR."""

from dataclasses import replace

from tieout.checks import names
from tieout.checks.match.roles import is_called
from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError
from tieout.sql import Sql, all_of, call, case, count_rows, matches, negate, select
from tieout.values.types import UNTYPED

_MARK = r"(?i)\s*\(?([DC])R\.?\)?\s*$"
_MARKED = rf".*[0-9].*{_MARK}"
_ROWS_TO_JUDGE_BY = 1_000


def signed(engine: Engine, dataset: Dataset, stated: str | None) -> Dataset:
    """With a minus for DR in the amount's column, or in any that is called like one."""
    relation = dataset.relation
    likely = [
        at
        for at, title in enumerate(relation.names)
        if relation.types[at].is_text
        and (
            at == names.position_of(stated, relation.names)
            if stated
            else is_called(title, "amount")
        )
    ]
    if not likely:
        return dataset
    some = engine.store_first(select(list(map(cell, likely)), relation.source), _ROWS_TO_JUDGE_BY)
    [counts] = engine.rows(select([count_rows(matches(cell(at), _MARKED)) for at in likely], some))
    if not (marked := [at for at, count in zip(likely, counts, strict=True) if count]):
        return dataset
    for at in marked:
        _require_marks(engine, dataset, at)
    columns = {
        f"c{at}": _with_sign(cell(at)) if at in marked else cell(at)
        for at in range(len(relation.names))
    }
    types = tuple(UNTYPED if at in marked else each for at, each in enumerate(relation.types))
    return replace(
        dataset,
        relation=replace(
            relation, source=engine.view(select(columns, relation.source)), types=types
        ),
        reading=f"{dataset.reading}, DR as a minus",
    )


def _require_marks(engine: Engine, dataset: Dataset, at: int) -> None:
    """Some banks leave debits bare and some credits, so a bare amount could be either."""
    is_bare = all_of([matches(cell(at), ".*[1-9].*"), negate(matches(cell(at), _MARKED))])
    for (example,) in engine.rows(
        select([cell(at)], dataset.relation.source, where=is_bare, limit=1)
    ):
        raise TieoutError(
            f"'{dataset.relation.names[at]}' of {dataset.label} has amounts with DR or CR, and "
            "others with neither. Mark each, or derive a signed amount in a project.",
            excerpt=example,
        )


def _with_sign(text: Sql) -> Sql:
    bare = call("replace_first", text, _MARK, "")
    is_debit = matches(call("regexp_extract", text, _MARK, 1), "(?i)d")
    return case((is_debit, call("concat", "-", call("trim", bare))), otherwise=bare)
