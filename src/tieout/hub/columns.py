"""Types and functions that mean the same in SQLite and in PostgreSQL."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from tieout.spec.amounts import EXACT

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Amount(sa.TypeDecorator[Decimal]):
    """Text in SQLite, which has no other way to keep a decimal exact."""

    impl = sa.Numeric
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> Any:
        return sa.Text() if dialect.name == "sqlite" else sa.Numeric()

    def process_bind_param(self, value: Decimal | None, dialect: sa.Dialect) -> Any:
        return format(value, "f") if value is not None and dialect.name == "sqlite" else value

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Decimal | None:
        return None if value is None else Decimal(value)


class Moment(sa.TypeDecorator[datetime]):
    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        moment: datetime = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return moment


class _Function(FunctionElement[Any]):
    inherit_cache = True
    spellings: ClassVar[dict[str, str]]


class ExactSum(_Function):
    inherit_cache, type = True, Amount()
    spellings: ClassVar = {"sqlite": "exact_sum({0})", "postgresql": "sum({0})"}


class DaysBetween(_Function):
    inherit_cache, type = True, sa.Integer()
    spellings: ClassVar = {
        "sqlite": "CAST(julianday({1}) - julianday({0}) AS INTEGER)",
        "postgresql": "({1} - {0})",
    }


@compiles(_Function)
def _spelt(element: _Function, compiler: Any, **options: Any) -> str:
    arguments = [compiler.process(each, **options) for each in element.clauses]
    return element.spellings[compiler.dialect.name].format(*arguments)


class SqliteExactSum:
    def __init__(self) -> None:
        self._total: Decimal | None = None

    def step(self, amount: str | None) -> None:
        if amount is not None:
            self._total = EXACT.add(self._total or 0, Decimal(amount))

    def finalize(self) -> str | None:
        return None if self._total is None else format(self._total, "f")


def now() -> datetime:
    return datetime.now(UTC)
