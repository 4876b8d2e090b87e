"""Both sides' rows in one form, each known by its content, together with those of earlier runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from tieout.checks import names
from tieout.checks.itemizing import json_array, json_object, json_text, key_part
from tieout.checks.match.roles import CREDIT, DEBIT, Roles
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.datasets.heading import folded
from tieout.engines.base import ArrowScan, Engine, UnfitCell, cell, unfit
from tieout.errors import TieoutError
from tieout.result import MASKED
from tieout.spec.matching import MatchSpec
from tieout.sql import (
    Sql,
    as_text,
    call,
    case,
    cast,
    coalesce,
    column,
    count_rows,
    is_null,
    literal,
    matches,
    not_null,
    select,
    template,
    try_cast,
    union_all,
)
from tieout.values.rules import Rule
from tieout.values.types import Kind

if TYPE_CHECKING:
    import pyarrow as pa

KEPT = (
    "identity",
    "side",
    "bucket",
    "currency",
    "day",
    "amount",
    "reference",
    "text",
    "batch",
    "cells",
)
"""What the hub keeps of an item, all as text."""
_MOST_PLACES = 18


@dataclass(frozen=True)
class Past:
    """What the hub knows of a check."""

    items: "Callable[[date | None, date | None], pa.Table]"
    """Those that are open, and the others between two days: `KEPT`, `is_open` and `match`."""
    vetoes: "pa.Table"
    """Of each match that a person has undone, its `match` and each `identity`."""
    has_same_settings: bool
    """As the latest run had."""


@dataclass(frozen=True)
class Items:
    rows: Sql
    """`KEPT`, id, kind (shared by identical rows), units, is_read, is_new and `earlier` match."""
    places: int
    counts: Sequence[int]
    notices: Sequence[str]


_NUMBERED = """
    SELECT * EXCLUDE (content),
        side || content || '-' || row_number() OVER (PARTITION BY side, content ORDER BY whole,
            cells) AS identity
    FROM (SELECT * REPLACE (md5(content) AS content, md5(content || whole) AS whole) FROM read)"""
_WITH_THE_PAST = """
    SELECT r.*, true AS is_read, p.identity IS NULL AS is_new, p.match AS earlier
    FROM read AS r LEFT JOIN past AS p USING (identity)
    UNION ALL BY NAME
    SELECT * EXCLUDE (is_open, match) REPLACE (side::TINYINT AS side, day::DATE AS day),
        split_part(identity, '-', 1) AS whole, false AS is_read, false AS is_new
    FROM past ANTI JOIN read USING (identity) WHERE is_open::BOOLEAN AND $carries"""
# Numbered apart from their cells, which are slow to sort.
_FINISHED = """
    SELECT * EXCLUDE (whole),
        CAST(split_part(amount, '.', 1) || rpad(split_part(amount, '.', 2), $places, '0')
            AS HUGEINT) AS units
    FROM every JOIN (
        SELECT identity, id, min(id) OVER (PARTITION BY side, whole) AS kind FROM (
            SELECT identity, side, whole, row_number() OVER (ORDER BY day, identity) AS id
            FROM every)) AS numbers USING (identity)"""


def read(
    engine: Engine,
    spec: MatchSpec,
    datasets: Sequence[Dataset],
    roles: Sequence[Roles],
    past: Past | None,
) -> Items:
    reader = _Reader(engine, spec, datasets, roles)
    try:
        rows = reader.stored()
    except UnfitCell:
        reader.readings.read_whole(reader.readings.guessed)
        rows = reader.stored()
    counted = dict(
        engine.rows(select([column("side"), count_rows()], rows, group_by=[column("side")]))
    )
    [ends] = engine.rows(select([call(each, column("day")) for each in ("min", "max")], rows))
    known = select(
        {name: cast(None, "VARCHAR") for name in (*KEPT, "is_open", "match")}, rows, limit=0
    )
    if past is not None:
        found = engine.attach(ArrowScan(past.items(*ends)))
        known = select({name: cell(n) for n, name in enumerate(found.names)}, found.source)
    every = engine.view(
        template(_WITH_THE_PAST, read=rows, past=engine.view(known), carries=not spec.snapshot)
    )
    [(places, currencies)] = engine.rows(
        template(
            "SELECT max(length(split_part(amount, '.', 2))), (SELECT max(n) FROM (SELECT "
            "count(DISTINCT currency) AS n FROM every GROUP BY bucket)) FROM every",
            every=every,
        )
    )
    if (currencies or 0) > 1:
        raise TieoutError(
            "One side has several currencies, and the other does not say which its amounts are "
            "in. Give it such a column, or keep one currency with --where."
        )
    if (places := max(places or 0, 2)) > _MOST_PLACES:
        raise TieoutError(
            f"An amount has more than {_MOST_PLACES} decimal places. Round it with derive."
        )
    finished = engine.store(template(_FINISHED, every=every, places=places))
    engine.drop(rows)
    return Items(
        finished, places, [counted.get(side, 0) for side in (0, 1)], reader.readings.rules()[1]
    )


class _Reader:
    def __init__(
        self, engine: Engine, spec: MatchSpec, datasets: Sequence[Dataset], roles: Sequence[Roles]
    ) -> None:
        self._engine, self._spec, self._datasets, self._roles = engine, spec, datasets, roles
        # Each is read together with its fellow on the other side, which may settle its spelling.
        amounts = [
            [each.at[role] for role in ("amount", "credit", "debit") if role in each.at]
            for each in roles
        ]
        pairs = {"first": (amounts[0][0], amounts[1][0]), "last": (amounts[0][-1], amounts[1][-1])}
        if all("date" in each.at for each in roles):
            pairs["date"] = (roles[0].at["date"], roles[1].at["date"])
        pairs |= {
            f"same {n}": each
            for n, each in enumerate(zip(roles[0].same, roles[1].same, strict=True))
        }
        wanted = []
        for role, positions in pairs.items():
            titles = [each.relation.names[at] for each, at in zip(datasets, positions, strict=True)]
            wishes = replace(names.wishes(spec, titles), is_summed=role in ("first", "last"))
            wanted.append(
                Wanted(
                    titles[0],
                    positions,
                    replace(wishes, kind=Kind.DATE) if role == "date" else wishes,
                )
            )
        self._numbers = {role: n for n, role in enumerate(pairs)}
        self.readings = Readings(engine, datasets, wanted)
        self.readings.read_whole(
            self.readings.guessed & {n for role, n in self._numbers.items() if "same" in role}
        )

    def stored(self) -> Sql:
        sides = self._engine.view(union_all([self._side(side) for side in (0, 1)]))
        return self._engine.store(template(_NUMBERED, read=sides))

    def _rule(self, role: str) -> Rule:
        return self.readings.rule(self._numbers[role])

    def _value(self, side: int, role: str, rule: Rule, pattern: str) -> Sql:
        at, dataset = self._roles[side].at[role], self._datasets[side]
        what = "date" if role == "date" else "amount"
        stop = unfit(
            f"'{dataset.relation.names[at]}' of {dataset.label} has a cell that is no {what}. Mend "
            "it, name it with --null, or leave a last line out with --footer.",
            as_text(cell(at)),
        )
        value = rule.value(side, cell(at))
        fitting = call("nullif", call("regexp_extract", value, pattern, 0), "")
        return case(
            (
                not_null(rule.text(side, cell(at))),
                coalesce(try_cast(fitting, "DATE") if role == "date" else fitting, stop),
            )
        )

    def _amount(self, side: int) -> Sql:
        """As canonical text."""
        first, last, finite = (
            self._rule("first"),
            self._rule("last"),
            r"^-?[0-9]{1,18}(?:\.[0-9]+)?$",
        )
        if len(signs := first.currencies | last.currencies) > 1:
            raise TieoutError(
                "The amounts are in several currencies. Derive a column for the currency.",
                excerpt=" and ".join(sorted(signs)),
            )
        if "amount" in self._roles[side].at:
            amount = self._value(side, "amount", first, finite)
            if (at := self._roles[side].at.get("sign")) is not None:
                dataset, mark = self._datasets[side], as_text(cell(at))
                stop = unfit(
                    f"'{dataset.relation.names[at]}' of {dataset.label} has a cell that says "
                    "neither debit nor credit. Write DR or CR.",
                    coalesce(mark, ""),
                )
                amount = case(
                    (is_null(amount), None),
                    (matches(mark, DEBIT), _negated(amount)),
                    (matches(mark, CREDIT), amount),
                    otherwise=stop,
                )
        else:
            credit, debit = (
                cast(self._value(side, role, rule, finite), "DECIMAL(38,18)")
                for role, rule in (("credit", first), ("debit", last))
            )
            # Some exports write every debit with a minus.
            [(is_signed,)] = self._engine.rows(
                template(
                    "SELECT coalesce(max($debit) <= 0, false) FROM rows",
                    debit=debit,
                    rows=self.readings.rows(side),
                )
            )
            net = template(
                "CASE WHEN coalesce($credit, $debit) IS NOT NULL THEN coalesce($credit, 0) + "
                "$sign * coalesce($debit, 0) END",
                credit=credit,
                debit=debit,
                sign=1 if is_signed else -1,
            )
            amount = call("replace_first", as_text(net), r"\.?0*$", "")
        return _negated(amount) if side and self._spec.opposite else amount

    def _side(self, side: int) -> Sql:
        dataset, roles, spec = self._datasets[side], self._roles[side], self._spec
        titles = dataset.relation.names

        def text(at: int | None) -> Sql:
            return (
                cast(None, "VARCHAR")
                if at is None
                else call("nullif", call("trim", as_text(cell(at))), "")
            )

        def digested(positions: set[int]) -> Sql:
            """Whatever the order of the columns, and however a plain number is padded."""
            ordered = sorted(positions, key=lambda at: folded(titles[at]))
            return json_array(
                case((not_null(text(at)), json_text(_unpadded(text(at))))) for at in ordered
            )

        has_date = "date" in self._numbers
        masked, ignored = (
            names.chosen(each, titles, spec.map) for each in (spec.mask, spec.ignore)
        )
        read = {roles.at.get(role) for role in ("amount", "debit", "credit", *["date"] * has_date)}
        others = set(range(len(titles))) - ignored - read - masked
        same = [
            key_part(rule, rule.canonical(side, cell(at)), None)
            for n, at in enumerate(roles.same)
            for rule in [self._rule(f"same {n}")]
        ]
        columns = {
            "side": cast(side, "TINYINT"),
            "bucket": json_array(map(json_text, same)),
            "currency": text(roles.currency),
            "day": self._value(side, "date", self._rule("date"), "^[0-9]{4}-[0-9]{2}-[0-9]{2}")
            if has_date
            else cast(None, "DATE"),
            "amount": self._amount(side),
            **{role: text(roles.at.get(role)) for role in ("reference", "text", "batch")},
            "cells": json_object(
                {
                    title: literal(MASKED) if at in masked else as_text(cell(at))
                    for at, title in enumerate(titles)
                }
            ),
            "others": digested(others),
            "whole": digested(masked),
        }
        content = call(
            "concat_ws",
            " ",
            coalesce(column("amount"), ""),
            coalesce(as_text(column("day")), ""),
            column("others"),
        )
        kept = {name: column(name) for name in columns if name != "others"}
        return select(kept | {"content": content}, select(columns, self.readings.rows(side)))


def _negated(amount: Sql) -> Sql:
    return call("replace_first", call("concat", "-", amount), "^--|^-(0)$", r"\1")


def _unpadded(text: Sql) -> Sql:
    return case(
        (matches(text, r"-?[0-9]+\.[0-9]*0"), call("replace_first", text, r"\.?0+$", "")),
        otherwise=text,
    )
