"""The tables of a match check, and what the hub keeps of it."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial

from sqlglot import exp

from tieout.checks import itemizing
from tieout.checks.match.items import KEPT
from tieout.checks.rows.plan import SIDE_NAMES
from tieout.checks.tables import Output, SqlTable
from tieout.engines.base import Engine
from tieout.evidence import Ledger
from tieout.result import Field, Table
from tieout.sql import Sql, as_text, cast, column, literal, select, template, union_all

_NONE = "SELECT id, '' AS why, [id] AS members, 0 AS place FROM judged LIMIT 0"
# Only those whose rows are all still open.
_SUGGESTED = """
    WITH open AS MATERIALIZED (
        SELECT id, identity, concat_ws(' ', day, $amount, left(coalesce(reference, text),
            40)) AS words
        FROM judged WHERE match IS NULL AND earlier IS NULL),
    ranked AS (
        SELECT id, members, min(place) AS place, arg_min(why, place) AS why
        FROM suggestions SEMI JOIN open USING (id) GROUP BY ALL),
    whole AS (
        SELECT r.id, r.place, r.members, r.why,
            list_sort(list({'id': o.id, 'identity': o.identity, 'words': o.words})) AS items
        FROM (SELECT *, unnest(members) AS member FROM ranked) AS r
        JOIN open AS o ON o.id = r.member
        GROUP BY r.id, r.members, r.place, r.why HAVING count(*) = len(r.members)),
    best AS (
        SELECT id, list_slice(list_sort(list({
            'place': place, 'ids': members, 'why': why,
            'members': list_transform(items, lambda i: i.identity),
            'words': array_to_string(list_transform(items, lambda i: i.words), ' + ')
        })), 1, 3) AS offers
        FROM whole GROUP BY id)
    SELECT id,
        array_to_string(list_transform(offers, lambda o: o.why || ': ' || left(o.words, 300)), '; ')
            AS suggestion,
        to_json(list_transform(offers, lambda o: {'why': o.why, 'members': o.members}))::VARCHAR
            AS suggestions
    FROM best"""
_ROWS = """
    SELECT * REPLACE ($amount AS amount, $residual AS residual), CAST($day AS DATE) - day AS age,
        match IS NULL AND earlier IS NULL AS is_open
    FROM judged LEFT JOIN suggested USING (id)"""
_COLUMNS = {
    "outcome": (
        "CASE WHEN NOT is_open THEN 'matched' WHEN side = 0 THEN 'source_only' ELSE "
        "'target_only' END"
    ),
    "match": "match",
    "pass": "coalesce(pass, CASE WHEN earlier IS NOT NULL THEN 'an earlier run' END)",
    "residual": "residual",
    "side": "CASE side WHEN 0 THEN 'source' ELSE 'target' END",
    "date": "day",
    "amount": "amount",
    "reference": "concat_ws(' · ', reference, text)",
    "age": "age",
    "suggestion": "suggestion",
    "row": "cells",
}
_KINDS = {"date": "date"} | dict.fromkeys(("match", "residual", "amount", "age"), "number")


def texts(values: Sequence[str]) -> Sql:
    return cast(exp.Array(expressions=[literal(each) for each in values]), "VARCHAR[]")


class Outputs:
    def __init__(
        self,
        engine: Engine,
        judged: Sql,
        suggestions: Sequence[Sql],
        places: int,
        day: date,
        counts: Mapping[str, int],
    ) -> None:
        self._engine, self._counts = engine, counts

        def decimal(units: str) -> Sql:
            return template(
                "CAST($units AS DECIMAL(38, 0)) * $unit",
                units=column(units),
                unit=cast(f"1e-{places}", f"DECIMAL({places + 1},{places})"),
            )

        every = [
            template("SELECT *, $place AS place FROM found", found=each, place=n)
            for n, each in enumerate(suggestions)
        ]
        offered = engine.view(union_all(every or [template(_NONE, judged=judged)]))
        suggested = engine.store(
            template(_SUGGESTED, judged=judged, suggestions=offered, amount=decimal("units"))
        )
        self.rows = engine.view(
            template(
                _ROWS,
                judged=judged,
                suggested=suggested,
                amount=decimal("units"),
                residual=decimal("residual"),
                day=str(day),
            )
        )

    def tables(self) -> dict[str, Table]:
        counts, lone = self._counts, ("date", "amount", "reference", "age", "suggestion", "row")
        return {
            **{
                f"{name}_only": self._table(
                    f"Only in {name}",
                    counts[f"{name}_only"],
                    lone,
                    template("is_open AND side = $side", side=side),
                )
                for side, name in enumerate(SIDE_NAMES)
            },
            "matched": self._table(
                "Matched",
                counts["source_matched"] + counts["target_matched"],
                ("match", "pass", "residual", "side", *lone[:3], "row"),
                template("NOT is_open"),
            ),
        }

    def export(self) -> Table:
        count = sum(
            self._counts[f"{side}_{each}"] for side in SIDE_NAMES for each in ("matched", "only")
        )
        return self._table("Rows", count, list(_COLUMNS), None)

    def for_the_hub(self) -> Ledger:
        kept = {name: as_text(column(name)) for name in KEPT}
        return Ledger(
            select(
                kept | {name: column(name) for name in ("match", "suggestions")},
                self.rows,
                where=column("is_new"),
                order_by=[column("identity")],
            ),
            template(
                "SELECT identity, match, suggestions FROM every WHERE NOT is_new AND earlier IS "
                "NULL",
                every=self.rows,
            ),
            template(
                "SELECT match, pass, residual::VARCHAR, count(*) FROM every WHERE match IS NOT "
                "NULL GROUP BY ALL ORDER BY 1",
                every=self.rows,
            ),
        )

    def _table(self, title: str, count: int, names: Sequence[str], where: Sql | None) -> Table:
        def outputs() -> list[Output]:
            values = {name: template(_COLUMNS[name]) for name in names}
            return [
                Output(
                    Field(name, _KINDS.get(name, "text"), "cause" if name == "row" else "value"),
                    value,
                    partial(as_text, value) if name in _KINDS else None,
                )
                for name, value in values.items()
            ]

        return SqlTable(
            self._engine,
            title,
            count,
            self.rows,
            outputs,
            lambda: list(map(column, ("match", "side", "id"))),
            where,
        )


def discrepancies(rows: Sql) -> Sql:
    """`rows` have `KEPT` and is_open."""

    def of(side: int, value: str) -> Sql:
        return template(
            "CASE WHEN side::INT = $side THEN $value END", side=side, value=column(value)
        )

    outcome = template("CASE side::INT WHEN 0 THEN 'source_only' ELSE 'target_only' END")
    columns = itemizing.item(
        key_text=column("identity"),
        record=template("concat_ws(' ', day, amount, left(coalesce(reference, text), 80))"),
        type=outcome,
        cause_code=outcome,
        cause=template(
            "CASE side::INT WHEN 0 THEN 'Only in the source' ELSE 'Only in the target' END"
        ),
        differs_in="[]",
        source_values=of(0, "cells"),
        target_values=of(1, "cells"),
        fingerprint="",
        source_amount=of(0, "amount"),
        target_amount=of(1, "amount"),
        difference=template(
            "CASE side::INT WHEN 0 THEN amount::VARCHAR ELSE regexp_replace('-' || "
            "amount::VARCHAR, '^--|^-([0.]+)$', '\\1') END"
        ),
        currency=column("currency"),
        transaction_date=column("day"),
    )
    return select(columns, rows, where=column("is_open"))
