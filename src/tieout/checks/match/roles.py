"""Which column of each side is the amount, the date, the reference and so on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tieout.checks import names
from tieout.checks.itemizing import currency_among
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.datasets.heading import folded
from tieout.engines.base import Engine, cell
from tieout.errors import TieoutError, listed
from tieout.spec.checks import CheckSpec
from tieout.spec.matching import MatchSpec
from tieout.sql import as_text, count_rows, matches, negate, select
from tieout.values import spelling
from tieout.values.types import Kind

# For each role, patterns of names from the likeliest on.
_NAMES = {
    "amount": (
        "(transaction|txn)?(amount|amt)|betrag|umsatz|montant|importe|bedrag",
        "(amount|amt|betrag).*|.*(amount|amt)",
        "value|total|net|sum",
    ),
    "debit": ("(debit|dr|soll|débit|withdrawals?|paidout|moneyout)(amount|amt)?",),
    "credit": ("(credit|cr|haben|crédit|deposits?|paidin|moneyin)(amount|amt)?",),
    "date": ("date|day|datum|fecha", "(book|post|buchung|transaction|txn|entry).*", ".*"),
    "reference": (
        "ref|reference|referenz|référence",
        ".*(ref|reference)(no|nr|number|id)?",
        "(invoice|inv|cheque|check|document|doc|voucher|beleg)(no|nr|number|id)?",
    ),
    "text": (
        "text|description|memo|narrative|narration|details?|particulars|verwendungszweck|buchungstext|libellé",
        ".*(text|description|memo|details?)|payee|name",
    ),
}
ROLES = (*_NAMES, "batch", "sign")
DEBIT = r"(?i)\s*(d|dr|db|debit|dbit|s|soll|af)\.?\s*"
CREDIT = r"(?i)\s*(c|cr|credit|crdt|h|haben|bij)\.?\s*"
_SIGN_NAMES = (
    "sign|direction|(transaction|entry)?type|.*ind(icator)?|d[rb]?cr?|cr?d[rb]?|sh|afbij|"
    ".*(debitcredit|creditdebit|sollhaben).*"
)


@dataclass(frozen=True)
class Roles:
    """Of one side: positions by role, and those of the columns that must agree."""

    at: dict[str, int]
    found: frozenset[str]
    """The roles that no setting named."""
    same: tuple[int, ...]
    currency: int | None


def find(engine: Engine, spec: MatchSpec, datasets: Sequence[Dataset]) -> list[Roles]:
    names.require_known(spec, datasets)
    same = [
        [
            names.require(spec.map.get(name, name) if side else name, dataset, "--same")
            for name in names.split(spec.same, datasets[0].relation.names)
        ]
        for side, dataset in enumerate(datasets)
    ]
    stated = [spec.currency, spec.map.get(spec.currency or "", spec.currency)]
    currencies = [
        currency_among(CheckSpec(currency=name), each.relation.names)
        for name, each in zip(stated, datasets, strict=True)
    ]
    if currencies[0] is not None and currencies[1] is not None and currencies[0] not in same[0]:
        same = [[*own, at or 0] for own, at in zip(same, currencies, strict=True)]
    return [
        _of_side(engine, spec, dataset, side, same[side], currencies[side])
        for side, dataset in enumerate(datasets)
    ]


def is_called(title: str, role: str) -> bool:
    return any(re.fullmatch(pattern, _bare(title)) for pattern in _NAMES[role])


def _bare(title: str) -> str:
    return re.sub(r"\W", "", folded(title))


def _of_side(
    engine: Engine,
    spec: MatchSpec,
    dataset: Dataset,
    side: int,
    same: list[int],
    currency: int | None,
) -> Roles:
    titles, given = dataset.relation.names, {role: getattr(spec, role)[side] for role in ROLES}
    at = {
        role: names.require(spec.map.get(name, name) if side else name, dataset, f"--{role}")
        for role, name in given.items()
        if name
    }
    stated, kinds = frozenset(at), _kinds(engine, dataset)
    masked = names.chosen(spec.mask, titles, spec.map)

    def named_like(role: str, *fitting: Kind) -> list[int]:
        free = [
            n
            for n, kind in enumerate(kinds)
            if n not in {*at.values(), *same, *masked} and (not fitting or kind in fitting)
        ]
        found = (
            [n for n in free if re.fullmatch(pattern, _bare(titles[n]))] for pattern in _NAMES[role]
        )
        return next(filter(None, found), [])

    if not {"amount", "debit", "credit"} & stated:
        debit, credit = (named_like(role, Kind.NUMBER, Kind.NULL) for role in ("debit", "credit"))
        numbers = [
            n
            for n, kind in enumerate(kinds)
            if kind is Kind.NUMBER
            and not re.search(r"balance|saldo|id$|no$|nr$|number|ref", folded(titles[n]))
        ]
        if len(debit) == len(credit) == 1:
            at |= {"debit": debit[0], "credit": credit[0]}
        elif len(amounts := named_like("amount", Kind.NUMBER, Kind.NULL) or numbers) == 1:
            at["amount"] = amounts[0]
        else:
            raise TieoutError(
                f"It is not clear which column of {dataset.label} is the amount. Name it with "
                f"--amount, or two with --debit and --credit. It has: {listed(titles)}."
            )
    if ("amount" in at) == ("debit" in at) or ("debit" in at) != ("credit" in at):
        raise TieoutError(f"Give {dataset.label} either --amount, or both --debit and --credit.")
    if "amount" in at and "sign" not in at:
        ignored = names.chosen(spec.ignore, titles, spec.map)
        if signs := set(_signs(engine, dataset, at["amount"])) - ignored:
            at["sign"] = min(signs)
    for role, fitting in (("date", [Kind.DATE]), ("reference", []), ("text", [])):
        if role not in at and (found := named_like(role, *fitting)):
            at[role] = found[0]
    if not {"reference", "text"} & at.keys():
        words = [
            n
            for n, kind in enumerate(kinds)
            if kind is Kind.TEXT and n not in {*at.values(), *same, *masked, currency}
        ]
        at |= {"text": words[0]} if len(words) == 1 else {}
    if hidden := masked & {*at.values(), *same, *([] if currency is None else [currency])}:
        raise TieoutError(
            f"'{titles[min(hidden)]}' is needed to match and to show what was matched, so it "
            "cannot be masked."
        )
    return Roles(at, frozenset(at) - stated, tuple(same), currency)


def _signs(engine: Engine, dataset: Dataset, amount: int) -> Iterator[int]:
    """Columns that say nothing but debit or credit, beside amounts that have no sign."""
    for n, title in enumerate(dataset.relation.names):
        if re.fullmatch(_SIGN_NAMES, _bare(title)):
            is_mark = matches(as_text(cell(n)), f"{DEBIT}|{CREDIT}")
            is_signed = matches(as_text(cell(amount)), ".*[-−(].*")
            counts = map(count_rows, (is_mark, negate(is_mark), is_signed))
            [(marks, *against)] = engine.rows(select(list(counts), dataset.relation.source))
            if marks and not any(against):
                yield n


def _kinds(engine: Engine, dataset: Dataset) -> list[Kind]:
    """By a sample. NULL for a column with nothing in it."""
    wanted = [
        Wanted(name, (n,), names.wishes(CheckSpec(), [name]))
        for n, name in enumerate(dataset.relation.names)
    ]
    readings, kinds = Readings(engine, [dataset], wanted), []
    for n, held in enumerate(dataset.relation.types):
        kind, cells = held.kind, readings.profile(0, n)
        if kind is Kind.UNTYPED or held.may_be_dates:
            kind = Kind.TEXT if cells.cells else Kind.NULL
            for each, fits in ((Kind.NUMBER, spelling.is_number), (Kind.DATE, spelling.is_date)):
                is_named = (
                    each is Kind.NUMBER
                    or kind is Kind.TEXT
                    or re.search("dat|day|tag", folded(wanted[n].name))
                )
                kind = each if 2 * cells.count(fits) > cells.cells and is_named else kind
        # A spreadsheet's day numbers.
        is_day = kind is Kind.NUMBER and re.fullmatch(
            "(booking|posting)?date|datum", folded(wanted[n].name)
        )
        kinds.append(Kind.DATE if is_day else kind)
    return kinds
