"""The discrepancies of a totals or a groups check, for the hub: one for each group and part."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tieout.checks import itemizing, names
from tieout.checks.grouping import LEVEL, Grouping
from tieout.checks.itemizing import json_array, json_object, json_text, key_part
from tieout.checks.tables import Output
from tieout.datasets.heading import folded
from tieout.errors import TieoutError, listed
from tieout.evidence import Basis, Evidence, Hide
from tieout.spec.checks import CheckSpec, IfPresent
from tieout.sql import (
    Operand,
    Sql,
    as_text,
    call,
    case,
    coalesce,
    column,
    equal,
    less,
    negate,
    select,
    union_all,
)
from tieout.values import numbers


@dataclass(frozen=True)
class Part:
    """A metric or a rule."""

    name: str
    passes: Sql
    type: Operand
    cause: str
    source: Output
    target: Output
    difference: Output | None
    """None where the values are no amounts."""
    leeway: Mapping[str, str]


def date_position(spec: CheckSpec, grouping: Grouping) -> int | None:
    if spec.date is None:
        return None
    if (position := names.position_of(spec.date, grouping.names)) is None:
        if isinstance(spec.date, IfPresent):
            return None
        raise TieoutError(
            f"date names '{spec.date}', but a group has a date only if it is grouped by it. "
            f"Choose from: {listed(grouping.names) or 'nothing'}."
        )
    return position


def key_texts(grouping: Grouping, hide: Hide) -> list[Sql]:
    keys = zip(grouping.rules, grouping.keys, grouping.masked, strict=True)
    return [
        key_part(rule, column(key), hide if is_masked else None) for rule, key, is_masked in keys
    ]


def record_of(grouping: Grouping, texts: Sequence[Sql]) -> Sql:
    shown = [
        case((less(n, LEVEL), coalesce(text, "NULL")), otherwise="(all)")
        for n, text in enumerate(texts)
    ]
    return itemizing.in_words(grouping.names, shown)


def evidence_of(
    spec: CheckSpec,
    grouping: Grouping,
    groups: Sql,
    statement: Sql,
    parts: Sequence[Part],
    counts: Mapping[str, int],
) -> Evidence:
    positions, currency = range(len(grouping.keys)), itemizing.currency_among(spec, grouping.names)

    def key_text(texts: Sequence[Sql]) -> Sql:
        # A subtotal has only its first keys.
        return json_array(case((less(n, LEVEL), json_text(texts[n]))) for n in positions)

    def items(hide: Hide) -> Sql:
        texts, at = key_texts(grouping, hide), date_position(spec, grouping)
        shared = {
            "key_text": key_text(texts),
            "record": record_of(grouping, texts),
            "currency": None if currency is None else texts[currency],
            "transaction_date": None if at is None else itemizing.day_of(texts[at]),
        }
        return union_all(
            [
                select(
                    itemizing.item(**shared, **_of_part(part, len(texts), hide)),
                    groups,
                    where=negate(part.passes),
                )
                for part in parts
            ]
        )

    return Evidence(
        Basis(
            tuple(map(folded, grouping.names)),
            itemizing.key_rules(grouping.rules, grouping.masked),
            {part.name: part.leeway for part in parts},
        ),
        items if counts["invalid"] else None,
        lambda hide: select(
            {"key_text": key_text(key_texts(grouping, hide)), "is_pending": False}, groups
        ),
        has_masks=any(grouping.masked)
        or any(part.source.hidden or part.target.hidden for part in parts),
        statement=statement,
        allows=itemizing.allows(spec, counts["total"]),
    )


def _of_part(part: Part, key_count: int, hide: Hide) -> dict[str, Operand]:
    def text(output: Output) -> Sql:
        return as_text(output.stored) if output.hidden is None else hide(as_text(output.hidden))

    def canonical(output: Output) -> Sql:
        """A sum's places follow the data, and are no change of its value."""
        own = as_text(output.hidden or output.stored)
        value = coalesce(numbers.from_text(own, numbers.MACHINE), own)
        return json_text(value if output.hidden is None else hide(value))

    outputs = {
        "source_amount": part.source,
        "target_amount": part.target,
        "difference": part.difference,
    }
    # A subtotal's amount is already in those of its groups.
    amounts = {
        name: case((equal(LEVEL, key_count), itemizing.amount(each.stored)))
        for name, each in outputs.items()
        if each and part.difference
    }
    return {
        "part": part.name,
        "type": part.type,
        "cause_code": f"part {part.name}",
        "cause": part.cause,
        "differs_in": json.dumps([part.name]),
        "source_values": json_object({part.name: text(part.source)}),
        "target_values": json_object({part.name: text(part.target)}),
        "fingerprint": call(
            "md5", call("concat", part.type, canonical(part.source), ",", canonical(part.target))
        ),
        **amounts,
    }
