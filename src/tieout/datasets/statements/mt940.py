"""SWIFT MT940."""

import logging
import re
from dataclasses import fields
from typing import Any

import mt940

from tieout.datasets import encoding
from tieout.datasets.base import Context, File, Part
from tieout.datasets.statements.base import Entry, Statement, as_part, reference, words
from tieout.errors import TieoutError
from tieout.spec.files import FileSpec

# Each mends a fault that it keeps by default, such as the sign of a reversed credit.
_OPTIONS = mt940.Options(**{each.name: True for each in fields(mt940.Options)})
_TEXTS = (
    "posting_text",
    "applicant_name",
    "purpose",
    "additional_purpose",
    "transaction_details",
    "extra_details",
)
logging.getLogger("mt940").setLevel(logging.CRITICAL)  # It would log the lines that it fails on.


def read(file: File, spec: FileSpec, context: Context) -> Part:
    text = encoding.whole_text(file, spec.encoding, context)
    try:
        found = mt940.parse_statements(text.encode(), "utf-8", options=_OPTIONS)
    except (RuntimeError, ValueError, KeyError, ArithmeticError) as error:
        raise TieoutError(
            f"{file.label} cannot be read as MT940. Export it again.", excerpt=str(error.args[:1])
        ) from None
    statements = list(map(_statement, found))
    is_cut = any(each.opening is not None and each.closing is None for each in statements)
    if is_cut or len(re.findall("(?m)^:61:", text)) != sum(
        len(each.entries) for each in statements
    ):
        raise TieoutError(
            f"{file.label} is cut short, or has entries outside a statement. Fetch it again."
        )
    return as_part(file, "MT940", statements, context)


def _statement(found: Any) -> Statement:
    data = found.data
    opening, closing = (
        next(
            (
                data[name].amount
                for kind in ("final_", "intermediate_", "")
                if (name := f"{kind}{end}_balance") in data
            ),
            None,
        )
        for end in ("opening", "closing")
    )
    return Statement(
        words(data.get("transaction_reference"), data.get("statement_number")) or "",
        data.get("account_identification"),
        found.currency,
        None if opening is None else opening.amount,
        None if closing is None else closing.amount,
        [_entry(each.data) for each in found],
    )


def _entry(data: dict[str, Any]) -> Entry:
    return Entry(
        data.get("guessed_entry_date") or data["date"],
        data["date"],
        data["amount"].amount,
        reference(data.get("end_to_end_reference"), data.get("customer_reference")),
        words(*map(data.get, _TEXTS)),
        reference(data.get("bank_reference")),
        data.get("id"),
        data["status"].upper().startswith("R"),
    )
