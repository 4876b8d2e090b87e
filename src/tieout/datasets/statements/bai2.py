"""BAI2, the cash management format of American banks."""

from decimal import Decimal
from typing import Any

from bai2 import bai2
from bai2.exceptions import IntegrityException, NotSupportedYetException, ParsingException

from tieout.datasets import encoding
from tieout.datasets.base import Context, File, Part
from tieout.datasets.statements.base import Entry, Statement, as_part, reference, words
from tieout.errors import TieoutError
from tieout.spec.files import FileSpec

# Amounts have no point. By ISO 4217, these currencies have other than two places.
_PLACES = {
    **dict.fromkeys("BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split(), 0),  # noqa: SIM905
    **dict.fromkeys("BHD IQD JOD KWD LYD OMR TND".split(), 3),  # noqa: SIM905
}
_OPENING, _CLOSING = "010", "015"


def read(file: File, spec: FileSpec, context: Context) -> Part:
    text = encoding.whole_text(file, spec.encoding, context)
    try:
        groups = bai2.parse_from_string(text).children
        statements = [
            _statement(group.header, account) for group in groups for account in group.children
        ]
    except (
        IntegrityException,
        NotSupportedYetException,
        ParsingException,
        ValueError,
        LookupError,
        AttributeError,
        TypeError,
        StopIteration,
        RuntimeError,
    ) as error:
        raise TieoutError(
            f"{file.label} cannot be read as BAI2, or its control totals are wrong. Fetch it "
            "again.",
            excerpt=str(error) or None,
        ) from None
    return as_part(file, "BAI2", statements, context)


def _statement(group: Any, account: Any) -> Statement:
    currency = account.header.currency or group.currency or "USD"

    def money(amount: int | None) -> Decimal | None:
        return None if amount is None else Decimal(amount).scaleb(-_PLACES.get(currency, 2))

    balances = {
        each.type_code.code: money(each.amount)
        for each in account.header.summary_items
        if each.type_code
    }
    entries = [
        Entry(
            group.as_of_date,
            (each.availability or {}).get("date"),
            _sign(each.type_code) * amount,
            reference(each.customer_reference),
            words((each.text or "").removesuffix("/")) or each.type_code.description,
            reference(each.bank_reference),
            each.type_code.code,
            "reversal" in each.type_code.description.lower(),
        )
        for each in account.children
        if (amount := money(each.amount))
    ]
    number = account.header.customer_account_number
    return Statement(
        f"{number} of {group.as_of_date}",
        number,
        currency,
        balances.get(_OPENING),
        balances.get(_CLOSING),
        entries,
    )


def _sign(code: Any) -> int:
    way = code.transaction and code.transaction.value
    if way not in ("credit", "debit"):
        raise ValueError(
            f"the type code {code.code} has an amount, and is neither a credit nor a debit"
        )
    return 1 if way == "credit" else -1
