"""ISO 20022 CAMT.053, a row for each booked entry.

The details of a batch stay in its text: their amounts may be in another currency, or before fees.
"""

from datetime import date
from decimal import Decimal
from typing import Any

from lxml import etree

from tieout.datasets.base import Context, File, Part
from tieout.datasets.statements.base import Entry, Statement, as_part, reference, words
from tieout.errors import TieoutError, counted
from tieout.spec.files import FileSpec

_SIGNS = {"CRDT": 1, "DBIT": -1}
_TEXTS = ("AddtlNtryInf", "Nm", "Ustrd", "Ref", "AddtlRmtInf", "AddtlTxInf", "EndToEndId")


def read(file: File, spec: FileSpec, context: Context) -> Part:
    try:
        with file.path.open("rb") as stream:
            root = etree.parse(
                stream, etree.XMLParser(resolve_entities=False, no_network=True)
            ).getroot()
        found = list(root.iter("{*}Stmt", "{*}Rpt"))
        statements = list(map(_statement, found))
    except (etree.XMLSyntaxError, ArithmeticError, KeyError, ValueError, TypeError) as error:
        raise TieoutError(
            f"{file.label} cannot be read as CAMT.053. Export it again.", excerpt=str(error)
        ) from None
    pending = sum(len(_all(each, "Ntry")) for each in found) - sum(
        len(each.entries) for each in statements
    )
    notices = [f"{file.label}: left out {counted(pending, 'item')} not yet booked."] * bool(pending)
    return as_part(file, "CAMT.053", statements, context, notices)


def _all(element: Any, path: str) -> list[Any]:
    return list(element.iterfind("/".join(f"{{*}}{step}" for step in path.split("/"))))


def _text(element: Any, *paths: str) -> Any:
    return next(
        (
            text
            for path in paths
            for each in _all(element, path)
            if (text := (each.text or "").strip())
        ),
        None,
    )


def _signed(element: Any) -> Decimal:
    """The mark says which way the money went, in a reversal too."""
    if not (amount := Decimal(_text(element, "Amt"))).is_finite():
        raise ValueError(amount)
    return amount.copy_sign(_SIGNS[_text(element, "CdtDbtInd")])


def _day(element: Any, name: str) -> date | None:
    text = _text(element, f"{name}/Dt", f"{name}/DtTm")
    return text and date.fromisoformat(text[:10])


def _statement(element: Any) -> Statement:
    balances = {_text(each, "Tp/CdOrPrtry/Cd"): _signed(each) for each in _all(element, "Bal")}
    amounts = [*_all(element, "Bal/Amt"), *_all(element, "Ntry/Amt")]
    return Statement(
        _text(element, "Id") or "",
        _text(element, "Acct/Id/IBAN", "Acct/Id/Othr/Id"),
        _text(element, "Acct/Ccy") or next((each.get("Ccy") for each in amounts), None),
        balances.get("OPBD", balances.get("PRCD")),
        balances.get("CLBD"),
        [
            _entry(each)
            for each in _all(element, "Ntry")
            if _text(each, "Sts", "Sts/Cd") in ("BOOK", None)
        ],
    )


def _entry(element: Any) -> Entry:
    details = _all(element, "NtryDtls/TxDtls")
    own = ("RmtInf/Strd/CdtrRefInf/Ref", "Refs/EndToEndId", "Refs/ChqNb")
    references = (
        [_text(details[0], each) for each in own]
        if len(details) == 1
        else [_text(element, "NtryDtls/Btch/PmtInfId")]
    )
    return Entry(
        _day(element, "BookgDt") or _day(element, "ValDt"),
        _day(element, "ValDt"),
        _signed(element),
        reference(*references),
        words(
            *(reference(each.text) for each in element.iter(*(f"{{*}}{name}" for name in _TEXTS)))
        ),
        _text(element, "AcctSvcrRef", "NtryRef"),
        words(
            *(
                _text(element, f"BkTxCd/{each}")
                for each in ("Domn/Cd", "Domn/Fmly/Cd", "Domn/Fmly/SubFmlyCd", "Prtry/Cd")
            )
        ),
        _text(element, "RvslInd") in ("true", "1"),
    )
