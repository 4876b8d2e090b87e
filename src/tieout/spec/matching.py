"""A match check: bank against books."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any

from tieout.spec.amounts import Tolerance, duration, tolerance
from tieout.spec.checks import CheckSpec
from tieout.spec.fields import (
    NAME,
    SCALAR,
    WHOLE_NUMBER,
    Model,
    Names,
    Parsed,
    Shorthand,
    by_name,
    choice,
    text,
)

Sided = tuple[Any, Any]
"""For the source and for the target."""
NEITHER = (None, None)
_WAYS = choice("reference", "token", "batch", "amount", "date", "subset")
MAX_DAYS = 366


@dataclass(frozen=True)
class Fee:
    share: Decimal
    fixed: Decimal
    spelling: str

    def __str__(self) -> str:
        return self.spelling


def _sided(values: Parsed) -> Parsed:
    def parse(given: object) -> Sided:
        if not isinstance(given, Mapping):
            return values.parse(given), values.parse(given)
        if not given or given.keys() - {"source", "target"}:
            raise ValueError("expected one value, or one each under source and target")
        source, target = (
            values.parse(given[side]) if side in given else None for side in ("source", "target")
        )
        return source, target

    each = {
        "type": "object",
        "properties": dict.fromkeys(("source", "target"), values.schema),
        "additionalProperties": False,
    }
    return Parsed(parse, {"anyOf": [values.schema, each]})


def _days(value: object) -> int:
    span = duration(f"{value}d" if str(value).isdigit() else value)
    if span % timedelta(1) or span.days > MAX_DAYS:
        raise ValueError(f"'{value}' must be whole days up to {MAX_DAYS}, like 3d")
    return span.days


def _fee(value: object) -> Fee:
    number = r"([0-9]{1,12}(?:\.[0-9]{1,6})?)"
    found = re.fullmatch(rf"(?:{number}%(?:\+|$))?{number}?", str(value).replace(" ", ""))
    if not found or not any(found.groups()):
        raise ValueError(f"'{value}' cannot be read. Write it like 0.30, 2.9% or 2.9% + 0.30")
    return Fee(Decimal(found[1] or 0) / 100, Decimal(found[2] or 0), str(value))


def _leeway(value: object) -> Tolerance:
    found = tolerance(value)
    if found.measure == "time" or (found.measure == "relative" and found.size >= 1):
        raise ValueError(f"'{value}' must be an amount or a share, like 0.05 or 1%")
    return found


def _balance(value: object) -> Decimal:
    if not re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]{1,9})?", given := str(value)):
        raise ValueError(f"'{text(given)}' must be a plain number, like -1234.50")
    return Decimal(given)


_COLUMN, _DAYS = _sided(NAME), Parsed(_days, SCALAR)
_FEE, _LEEWAY = Parsed(_fee, SCALAR), Parsed(_leeway, SCALAR)


@dataclass(frozen=True, kw_only=True)
class Pass(Model):
    by: Annotated[str, _WAYS]
    """What its matches rest on."""
    name: Annotated[str | None, NAME] = None
    """What its matches are recorded under."""
    within: Annotated[int | None, _DAYS] = None
    """By default the check's, and any date for a reference, a token or a batch."""
    tolerance: Annotated[Tolerance | None, _LEEWAY] = None
    """How far amounts may lie apart: 0.05 or 1%."""
    fee: Annotated[Fee | None, _FEE] = None
    """What the source's amount is less: 2.9% + 0.30."""
    most: Annotated[int, WHOLE_NUMBER] = 8
    """Rows in a subset."""

    @property
    def title(self) -> str:
        return self.name or self.by + " less fee" * bool(self.fee) + " within tolerance" * bool(
            self.tolerance
        )

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if (self.fee or self.tolerance) and self.by in ("date", "subset"):
            yield (
                "by",
                "such sums must be exact, or nearly any would fit. Leave out fee and tolerance",
            )


@dataclass(frozen=True, kw_only=True)
class MatchSpec(CheckSpec):
    source: Annotated[str, NAME] = ""
    """The bank's side."""
    target: Annotated[str, NAME] = ""
    """The books' side."""
    amount: Annotated[Sided, _COLUMN] = NEITHER
    """One column for both sides, or one each under source and target."""
    debit: Annotated[Sided, _COLUMN] = NEITHER
    """See credit."""
    credit: Annotated[Sided, _COLUMN] = NEITHER
    """With debit, in place of amount, which is then the credit less the debit."""
    sign: Annotated[Sided, _COLUMN] = NEITHER
    """The column that calls each amount a debit or a credit, as DR and CR do."""
    date: Annotated[Sided, _COLUMN] = NEITHER  # type: ignore[assignment]
    """Like amount, it is found if it is left out."""
    reference: Annotated[Sided, _COLUMN] = NEITHER
    """Such as the number of an invoice."""
    text: Annotated[Sided, _COLUMN] = NEITHER
    """Free text, in which the other side's references are looked for."""
    batch: Annotated[Sided, _COLUMN] = NEITHER
    """Rows that share this are matched together."""
    same: Names = ()
    """Columns that must agree, such as the account."""
    map: Annotated[Mapping[str, str], by_name(NAME)] = field(default_factory=dict)
    """Source columns, each with its name in the target."""
    ignore: Names = ()
    """Columns that change from one export to the next, such as a line number."""
    opposite: bool = False
    """The target's signs are the reverse of the source's."""
    within: Annotated[int, _DAYS] = 3
    """How far dates may lie apart. By default 3d."""
    tolerance: Annotated[Tolerance | None, _LEEWAY] = None
    """How far amounts may lie apart: 0.05 or 1%."""
    fee: Annotated[Fee | None, _FEE] = None
    """What the source's amount is less than the target's."""
    closing: Annotated[Sided, _sided(Parsed(_balance, SCALAR))] = NEITHER
    """The closing balances, for the statement."""
    passes: list[Annotated[Pass, Shorthand("by", _WAYS.schema)]] = field(default_factory=list)
    """In place of the default ones."""

    @property
    def all_passes(self) -> list[Pass]:
        """By default from the strongest evidence to the weakest."""
        leeways: list[dict[str, Any]] = [
            {},
            *[{"fee": self.fee}] * bool(self.fee),
            *[{"tolerance": self.tolerance}] * bool(self.tolerance),
        ]
        ways = [(by, each) for each in leeways for by in ("reference", "token", "batch")]
        ways += [("amount", each) for each in leeways] + [("date", {}), ("subset", {})]
        return self.passes or [Pass(by=by, **each) for by, each in ways]

    @property
    def reads_every_column(self) -> bool:
        return True

    @property
    def datasets(self) -> list[tuple[str, str]]:
        return [("source", self.source), ("target", self.target)]

    def named_columns(self) -> frozenset[str]:
        sided = (
            self.amount,
            self.debit,
            self.credit,
            self.sign,
            self.date,
            self.reference,
            self.text,
            self.batch,
        )
        return super().named_columns() | {
            *self.same,
            *self.map,
            *self.map.values(),
            *(name for each in sided for name in each if name),
        }

    def mistakes(self) -> Iterator[tuple[str, str]]:
        yield from ((setting, "this is missing") for setting, name in self.datasets if not name)
