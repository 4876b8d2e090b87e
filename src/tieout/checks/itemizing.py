"""The pieces from which every kind of check builds its `Evidence`."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from tieout.checks import names
from tieout.datasets.heading import folded
from tieout.evidence import ITEM_COLUMNS, Hide
from tieout.spec.amounts import Tolerance
from tieout.spec.checks import CheckSpec, IfPresent
from tieout.sql import Operand, Sql, as_text, call, case, cast, coalesce, let, matches, try_cast
from tieout.values.rules import MISFIT, Rule
from tieout.values.types import Kind

_CURRENCY = re.compile("(currency|ccy|curr|cur|währung|waehrung|devise)(code)?")
_FINITE = r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"


def item(**columns: Operand) -> dict[str, Sql]:
    """Every one of `ITEM_COLUMNS`, typed alike whatever is given."""
    types = {"occurrence": "BIGINT", "transaction_date": "DATE"}
    given: dict[str, Operand] = {"part": "", "occurrence": 1, **columns}
    return {name: cast(given.get(name), types.get(name, "VARCHAR")) for name in ITEM_COLUMNS}


def json_text(text: Sql) -> Sql:
    return coalesce(call("json_string", text), "null")


def json_array(items: Iterable[Sql]) -> Sql:
    """Of those of some JSON texts that are not NULL."""
    every = list(items)
    return call("concat", "[", call("concat_ws", ",", *every) if every else "", "]")


def json_object(texts: Mapping[str, Sql]) -> Sql:
    parts = [
        each
        for n, (name, text) in enumerate(texts.items())
        for each in (f"{',' * bool(n)}{json.dumps(name)}:", json_text(text))
    ]
    return call("concat_present", "{", *parts, "}")


def key_part(rule: Rule, canonical: Sql, hide: Hide | None) -> Sql:
    """The same text whether or not the other cells of its column made it a number or a date."""
    text = rule.canonical_as_text(canonical)
    if rule.kind is not Kind.TEXT and not rule.is_native:
        text = call("replace_first", text, f"^{MISFIT}", "")
    return hide(text) if hide else text


def in_words(names: Sequence[str], texts: Sequence[Sql]) -> Sql:
    """`id 7, line 2`. A text that is NULL is left out with its name."""
    parts = [call("concat", f"{name} ", text) for name, text in zip(names, texts, strict=True)]
    return call("left", call("concat_ws", ", ", *parts), 500) if parts else cast("", "VARCHAR")


def amount(number: Sql) -> Sql:
    return let(as_text(number), lambda text: case((matches(text, _FINITE), text)))


def currency_among(spec: CheckSpec, titles: Sequence[str]) -> int | None:
    """The hub adds up no amounts that differ in this column."""
    stated = None if spec.currency is None else names.position_of(spec.currency, titles)
    if spec.currency is None or (stated is None and isinstance(spec.currency, IfPresent)):
        return next((n for n, each in enumerate(titles) if _CURRENCY.fullmatch(folded(each))), None)
    if stated is None:
        raise names.missing(spec.currency, "what is compared", titles, "currency")
    return stated


def day_of(text: Sql) -> Sql:
    return try_cast(call("left", text, 10), "DATE")


def leeway(spec: CheckSpec, kind: Kind, tolerance: Tolerance | None) -> dict[str, str]:
    is_text = kind is Kind.TEXT
    settings = {
        "tolerance": str(tolerance or ""),
        "trim": "true" * (spec.trim and is_text),
        "ignore_case": "true" * (spec.ignore_case and is_text),
    }
    return {name: value for name, value in settings.items() if value}


def key_rules(rules: Iterable[Rule], masked: Iterable[bool]) -> str:
    """What, if it changed, would give the same key another text."""
    return " ".join(
        f"{rule.kind}/{rule.trim:d}{rule.ignore_case:d}{is_masked:d}/{rule.zone or ''}"
        for rule, is_masked in zip(rules, masked, strict=True)
    )


def allows(spec: CheckSpec, total: int) -> Callable[[int], bool]:
    return lambda invalid: bool(spec.max_invalid and spec.max_invalid.covers(invalid, total))
