"""Ways in which text changes."""

from dataclasses import replace
from functools import partial

from tieout.causes.findings import Claim, Remedy, flag
from tieout.causes.pattern import (
    Pattern,
    Proof,
    cell_texts,
    claim_about,
    either_way,
)
from tieout.checks.rows.plan import SIDE_NAMES, SIDES, Pair
from tieout.sql import (
    Sql,
    all_of,
    any_of,
    as_text,
    call,
    case,
    equal,
    is_null,
    lambda_of,
    less,
    matches,
    negate,
    same,
)
from tieout.values.rules import SOURCE, TARGET, Rule

_WINDOWS_1252 = {bytes([code]).decode("cp1252", "ignore"): chr(code) for code in range(0x80, 0xA0)}


def case_and_spaces(pair: Pair) -> Pattern:
    def loosened(**settings: bool) -> Sql:
        rule = replace(pair.rule, **settings)  # type: ignore[arg-type]
        return same(*(rule.canonical(side, pair.judged(side)) for side in SIDES))

    def remedy(setting: str, **settings: bool) -> Remedy:
        return Remedy(setting, ((None, partial(replace, **settings)),))

    squeezed = [
        call("replace_all", text, "[ \t\r\n\u00a0\u202f]+", "") for text in cell_texts(pair)
    ]
    signature = case(
        (loosened(ignore_case=True), "case"),
        (loosened(trim=True), "around"),
        (equal(*squeezed), "inside"),
        (equal(*(call("composed", text) for text in cell_texts(pair))), "accents"),
        (loosened(trim=True, ignore_case=True), "both"),
    )
    claims = {
        "case": ("case", "differs only in case", remedy("--ignore-case", ignore_case=True)),
        "around": ("spaces", "differs only in the blanks around it", remedy("--trim", trim=True)),
        "accents": ("accents", "has the same accents, stored as other characters", None),
        "inside": ("spaces", "differs only in the blanks inside it", None),
        "both": (
            "case+spaces",
            "differs only in case and in the blanks around it",
            remedy("--trim --ignore-case", trim=True, ignore_case=True),
        ),
    }
    return Pattern(signature, Proof.ITSELF, lambda how: claim_about(pair, *claims[how]))


def misdecoded(pair: Pair) -> Pattern:
    def garbled(whole: Sql, broken: Sql) -> Sql:
        odd = {character: code for character, code in _WINDOWS_1252.items() if character}
        latin = call("translate", broken, "".join(odd), "".join(odd.values()))
        codes = call(
            "transform",
            call("regexp_extract_all", latin, "(?s).", 0),
            lambda_of(lambda c: call("lpad", call("hex", call("ascii", c)), 2, "0")),
        )
        as_bytes = all_of(
            [
                matches(latin, r"[\x00-\xff]*"),
                equal(call("join_list", codes, ""), call("hex", call("utf8_bytes", whole))),
            ]
        )
        lost = equal(
            *(
                call("replace_all", text, marks, "?")
                for text, marks in ((whole, r"(?:[^\x00-\x7f]|\?)+"), (broken, "[?\ufffd]+"))
            )
        )
        return case(
            (less(call("length", whole), call("byte_length", whole)), any_of([lost, as_bytes])),
            otherwise=False,
        )

    def claim(side: str) -> Claim:
        return claim_about(
            pair, "misdecoded", f"was read in the wrong encoding on its way to the {side}"
        )

    return Pattern(case(*either_way(cell_texts(pair), garbled)), Proof.ITSELF, claim)


def leading_zeros(pair: Pair) -> Pattern:
    def lost(padded: Sql, bare: Sql) -> Sql:
        unpadded = equal(
            *(call("replace_first", text, "^0+([0-9])", r"\1") for text in (padded, bare))
        )
        return case(
            (
                call("startswith", padded, "0"),
                all_of(
                    [
                        unpadded,
                        less(call("length", bare), call("length", padded)),
                        matches(padded, "[0-9.,]+"),
                    ]
                ),
            ),
            otherwise=False,
        )

    remedy = Remedy(flag("--as", pair.name, "number"), ((pair.number, Rule.as_number),))

    def claim(side: str) -> Claim:
        return claim_about(
            pair, "leading_zeros", f"has lost its leading zeros in the {side}", remedy
        )

    return Pattern(case(*either_way(cell_texts(pair), lost)), Proof.ITSELF, claim)


def misfit(pair: Pair) -> Pattern:
    def is_unread(side: int) -> Sql:
        # A code with leading zeros has a pattern of its own.
        is_code = matches(cell_texts(pair)[side], "0[0-9.,]+")
        return all_of([is_null(pair.rule.value(side, pair.judged(side))), negate(is_code)])

    def claim(side: str) -> Claim:
        return claim_about(
            pair, "misfit", f"is no {pair.rule.kind} in the {side}, so it is compared as text"
        )

    signature = case(
        *(
            (is_unread(side), SIDE_NAMES[side])
            for side in (TARGET, SOURCE)
            if pair.rule.sides[side].type.is_text
        )
    )
    return Pattern(signature, Proof.ITSELF, claim)


def truncated(pair: Pair) -> Pattern:
    texts = cell_texts(pair)
    branches = either_way(texts, lambda whole, cut: call("startswith", whole, cut))
    length = as_text(call("least", *(call("length", text) for text in texts)))

    def claim(signature: str) -> Claim:
        side, length = signature.split()
        if length == "0":
            return claim_about(pair, "truncation", f"is empty in the {side} only")
        return claim_about(
            pair,
            "truncation",
            f"is cut off after {length} character{'s' * (length != '1')} in the {side}",
        )

    return Pattern(call("concat", case(*branches), " ", length), Proof.STANDS_OUT, claim)
