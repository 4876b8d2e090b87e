"""What every format of statement comes to, and the proof that it is whole."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from tieout.datasets import staging
from tieout.datasets.base import Context, File, Part
from tieout.errors import TieoutError
from tieout.spec.amounts import EXACT
from tieout.values.types import TEXT, ColumnType, Kind

_NO_REFERENCE = ("NONREF", "NOTPROVIDED", "NOREF", "NONE", "0")


class Entry(NamedTuple):
    date: datetime.date | None
    value_date: datetime.date | None
    amount: Decimal
    """Money in is positive."""
    reference: str | None
    text: str | None
    bank_reference: str | None
    code: str | None
    is_reversal: bool


@dataclass(frozen=True)
class Statement:
    name: str
    account: str | None
    currency: str | None
    opening: Decimal | None
    closing: Decimal | None
    entries: Sequence[Entry]


def words(*parts: object) -> str | None:
    return " ".join(" ".join(str(each) for each in parts if each).split()) or None


def reference(*candidates: str | None) -> str | None:
    return next(
        (each.strip() for each in candidates if each and each.strip().upper() not in _NO_REFERENCE),
        None,
    )


def as_part(
    file: File,
    reading: str,
    statements: Sequence[Statement],
    context: Context,
    notices: Sequence[str] = (),
) -> Part:
    if not statements:
        raise TieoutError(
            f"{file.label} holds no {reading} statement. Export it again, or state --format."
        )
    found, ends = list(notices), dict[object, Decimal | None]()
    for each in statements:
        account = (each.account, each.currency)
        if each.opening is None or each.closing is None:
            found.append(
                f"{file.label}: a statement lacks its opening or closing balance, so it is not "
                "known to be whole."
            )
        elif (
            reached := reduce(EXACT.add, (entry.amount for entry in each.entries), each.opening)
        ) != each.closing:
            raise TieoutError(
                f"In {file.label}, the entries of statement {each.name} do not lead from its "
                "opening "
                "to its closing balance. It is incomplete or was changed: fetch it again.",
                excerpt=(
                    f"{each.opening:f} and the entries make {reached:f}, where {each.closing:f} "
                    "is stated"
                ),
            )
        if None not in (ends.get(account), each.opening) and ends[account] != each.opening:
            found.append(
                f"{file.label}: statement {each.name} does not open with the closing balance of "
                "the one before. One may be missing."
            )
        ends[account] = each.closing
    rows = [(*entry, each.account, each.currency) for each in statements for entry in each.entries]
    names = (*Entry._fields, "account", "currency")
    columns = [[_text(row[n]) for row in rows] for n in range(len(names))]
    kinds = {
        "date": Kind.DATE,
        "value_date": Kind.DATE,
        "amount": Kind.NUMBER,
        "is_reversal": Kind.BOOLEAN,
    }
    return Part(
        staging.stage([columns], context),
        names,
        reading,
        tuple(ColumnType(kinds[name]) if name in kinds else TEXT for name in names),
        notices=tuple(dict.fromkeys(found)),
        closing_balances=ends,
    )


def _text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return (
        None if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)
    )
