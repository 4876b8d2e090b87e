"""A copy of the discrepancies by column, in which a million can be searched while a page loads.

Versions are only ever added, so keeping up costs as much as what is new.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from tieout.hub import queries
from tieout.hub import tables as t
from tieout.hub.queries import Selection
from tieout.hub.stores import Store
from tieout.hub.versions import item
from tieout.spec.amounts import EXACT

_TYPES = {
    **dict.fromkeys(("discrepancy_key", "discrepancy_id", "series_id", "ticket_key"), "BIGINT"),
    **dict.fromkeys(("opened_on", "transaction_date", "valid_from", "valid_to"), "DATE"),
    **dict.fromkeys(("state", "type", "change", "part", "currency", "record"), "VARCHAR"),
}
# In two parts, so that no sum can overflow.
_DERIVED = """
    valid_to IS NULL AS is_current, lower(searched) AS searched,
    concat(CASE WHEN has_key::BOOLEAN THEN part END, chr(10), currency) AS unit,
    abs(TRY_CAST(difference AS DOUBLE)) AS size,
    TRY_CAST(trunc(TRY_CAST(difference AS DECIMAL(38, 18))) AS BIGINT) AS whole,
    ((TRY_CAST(difference AS DECIMAL(38, 18)) % 1) * 1000000000000000000)::BIGINT AS fraction,
    length(split_part(difference, '.', 2))::SMALLINT AS places"""
_END_EARLIER = """
    UPDATE dim_discrepancy AS old SET valid_to = next.day, is_current = false
    FROM (SELECT discrepancy_id, min(valid_from) AS day FROM dim_discrepancy
          WHERE discrepancy_key > $1 GROUP BY 1) AS next
    WHERE old.is_current AND old.discrepancy_key <= $1
        AND old.discrepancy_id = next.discrepancy_id"""
AMOUNT = "[sum(whole), sum(fraction), max(places), count(size) - count(whole)]"
"""`amount` reads it."""


def amount(parts: Sequence[int | None]) -> Decimal | None:
    whole, fraction, places, too_large = parts
    if whole is None or too_large:
        return None
    total = EXACT.add(whole, Decimal(fraction or 0).scaleb(-18, EXACT))
    return total.quantize(Decimal(1).scaleb(-min(places or 0, 18)), context=EXACT)


class Reader:
    """The hub and its copy, as they were at one moment."""

    def __init__(self, link: sa.Connection, copy: duckdb.DuckDBPyConnection) -> None:
        self.link, self._copy = link, copy

    def rows(self, columns: str, which: Selection, rest: str = "") -> list[tuple[Any, ...]]:
        where, values = self._where(which)
        return self._copy.execute(
            f"SELECT {columns} FROM dim_discrepancy WHERE {where} {rest}", values
        ).fetchall()

    def page(self, which: Selection, order: str, offset: int, size: int) -> tuple[list[int], int]:
        """The keys of some versions, and how many there are in all."""
        where, values = self._where(which)
        # Materialized, so that a search reads the text once.
        found = (
            "SELECT discrepancy_key, discrepancy_id, size, opened_on, record FROM dim_discrepancy"
        )
        [(keys, total)] = self._copy.execute(
            f"WITH found AS {'' if which.search else 'NOT'} MATERIALIZED ({found} WHERE {where}) "
            f"SELECT (SELECT list(discrepancy_key ORDER BY {order}) FROM (FROM found ORDER BY "
            f"{order} "
            f"LIMIT {size:d} OFFSET {offset:d})), (SELECT count(*) FROM found)",
            values,
        ).fetchall()
        return keys or [], total

    def _where(self, which: Selection) -> tuple[str, list[Any]]:
        conditions = replace(which, search=None).conditions(self.link)
        if which.search:
            conditions.append(sa.func.contains(sa.column("searched"), which.search.lower()))
        spelt = sa.and_(*conditions).compile(
            dialect=DefaultDialect(paramstyle="qmark"), compile_kwargs={"render_postcompile": True}
        )
        return str(spelt), [spelt.params[name] for name in spelt.positiontup or ()]


class Mirror:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, TemporaryDirectory(prefix="tieout-")
        self._database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "temp_directory": self._folder.name,
                "memory_limit": "2GB",
                "checkpoint_threshold": "1TB",
            }
        )
        self._lock = threading.Lock()
        self._rewrites: int | None = None
        self._last_key = 0

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        with closing(self._database.cursor()) as copy, self._store.reading() as link:
            with self._lock:  # The hub's snapshot begins with its first query.
                self._catch_up(link, copy)
                copy.execute("BEGIN; FROM dim_discrepancy LIMIT 1")
            yield Reader(link, copy)

    def close(self) -> None:
        self._database.close()
        self._folder.cleanup()

    def _catch_up(self, link: sa.Connection, copy: duckdb.DuckDBPyConnection) -> None:
        newest = sa.select(sa.func.max(item.discrepancy_key)).scalar_subquery()
        rewrites, last_key = link.execute(
            sa.select(t.about.c.rewrites, sa.func.coalesce(newest, 0))
        ).one()
        if (rewrites, last_key) == (self._rewrites, self._last_key):
            return
        after = self._last_key if rewrites == self._rewrites else 0
        texts = [sa.func.coalesce(each, "") + "\n" for each in queries.SEARCHED]
        new = sa.select(
            *(item[name] for name in _TYPES),
            item.difference,
            sa.case((item.key_text == "", 0), else_=1).label("has_key"),
            sum(texts[1:], texts[0]).label("searched"),
        ).where(item.discrepancy_key > after)
        copy.register("new_rows", queries.streamed(link, new)[0])
        typed = ", ".join(f"{name}::{kind} AS {name}" for name, kind in _TYPES.items())
        into = (
            "INSERT INTO dim_discrepancy" if after else "CREATE OR REPLACE TABLE dim_discrepancy AS"
        )
        copy.execute(f"BEGIN; {into} SELECT {typed}, {_DERIVED} FROM new_rows")
        if after:
            copy.execute(_END_EARLIER, [after])
        copy.execute("COMMIT")
        self._rewrites, self._last_key = rewrites, last_key
