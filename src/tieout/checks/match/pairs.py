"""The passes that pair one row with one, and a batch with a batch.

Rows meet in slots: all that share a slot are candidates for each other. Nothing lists those pairs,
since two rivals show a tie as well as ten thousand do.
"""

import math
from decimal import Decimal

from tieout.checks.match.matching import Matching
from tieout.errors import counted
from tieout.spec.matching import Pass
from tieout.sql import Sql, literal, template

MOST_WORDS = 4
"""Of a reference that is looked for in text."""
MOST_TRIED = 500_000_000

_KINDS = """
    SELECT side, kind, bucket, day, units, reference, words, batch, count(*) AS n,
        bool_or(is_tied) AS is_tied
    FROM open GROUP BY ALL"""
# The rows that are matched already show which amounts are common. Where a stranger of such an
# amount is likely to lie in the window, being the only candidate proves nothing.
_WARY = """
    WITH known AS MATERIALIZED (
        SELECT bucket, units FROM items ANTI JOIN open USING (id)
        WHERE side = 0),
    spread AS (
        SELECT bucket, (count(*) / 2 - 1) * least(1, $length / (max(day) - min(day) + 1)) AS near
        FROM open GROUP BY 1),
    common AS (
        SELECT bucket, units FROM (
            SELECT *, n / sum(n) OVER (PARTITION BY bucket) AS share
            FROM (SELECT bucket, units, count(*) AS n FROM known GROUP BY ALL))
        JOIN spread USING (bucket) WHERE n >= 10 AND share * near > 0.25)
    SELECT k.* REPLACE (is_tied OR c.units IS NOT NULL AS is_tied)
    FROM kinds AS k LEFT JOIN common AS c USING (bucket, units)"""
_CLUES = {
    "amount": "SELECT side, kind, bucket, day, units, '' AS clue FROM kinds",
    "reference": (
        "SELECT side, kind, bucket, day, units, reference AS clue FROM kinds WHERE reference IS "
        "NOT NULL"
    ),
    "token": """
        SELECT side, kind, bucket, day, units, side || clue AS clue FROM sought
        UNION ALL SELECT side, kind, bucket, day, units, (1 - side) || clue FROM found""",
}
_SOUGHT = """
    SELECT *, $clue AS clue, len(string_split($clue, ' ')) AS size FROM kinds
    WHERE length($clue) >= 3 AND len(string_split($clue, ' ')) <= $most"""
_FOUND = """
    SELECT DISTINCT side, kind, bucket, day, units, clue FROM (
        SELECT side, kind, bucket, day, units, unnest(list_transform(range(1,
            len(parts) - size + 2),
            lambda i: array_to_string(parts[i:i + size - 1], ' '))) AS clue
        FROM (SELECT *, string_split(words, ' ') AS parts FROM kinds) AS k
        JOIN (SELECT DISTINCT 1 - side AS side, size FROM sought) AS sizes USING (side)) AS f
    SEMI JOIN (SELECT 1 - side AS side, clue FROM sought) AS s USING (side, clue)"""
_SLOTS = """
    SELECT row_number() OVER () AS slot, *, $band AS band, $period AS period FROM (
        SELECT bucket, clue, $due AS units, $day AS day, list(kind) AS kinds,
            min(kind) AS low, max(kind) AS high
        FROM offers WHERE side = 1 GROUP BY ALL)"""
_ASKING = """
    SELECT * FROM (
        SELECT *, unnest($periods) AS period FROM (
            SELECT kind, bucket, clue, units, $day AS day, unnest($bands) AS band FROM offers
            WHERE side = 0))"""
_TRIES = """
    SELECT sum(a.n * s.n) FROM (SELECT bucket, clue, band, period, count(*) AS n FROM asking
        GROUP BY ALL) AS a
    JOIN (SELECT bucket, clue, band, period, count(*) AS n FROM slots
        GROUP BY ALL) AS s USING (bucket, clue, band, period)"""
_ARCS = """
    WITH met AS MATERIALIZED (
        SELECT a.kind, s.slot, s.low, s.high
        FROM asking AS a JOIN slots AS s USING (bucket, clue, band, period)
        WHERE abs(a.day - s.day) <= $days AND $agree),
    edges AS (
        SELECT kind AS one, unnest([low, high]) AS other FROM met
        UNION
        SELECT unnest(ends), other FROM (
            SELECT ends, unnest(kinds) AS other
            FROM (SELECT slot, [min(kind), max(kind)] AS ends FROM met GROUP BY slot) AS m
                JOIN slots USING (slot)))
    SELECT one, other FROM edges UNION ALL SELECT other, one FROM edges"""
# A hub is a kind of row whose candidates have no other, and which has a copy for each of them.
_PAIRED = """
    WITH degrees AS (SELECT one AS kind, count(*) AS degree FROM arcs GROUP BY 1),
    known AS MATERIALIZED (SELECT kind, degree, side, n, is_tied FROM degrees
        JOIN kinds USING (kind)),
    hubs AS MATERIALIZED (
        SELECT a.one AS kind FROM arcs AS a JOIN known AS h ON h.kind = a.one
        JOIN known AS o ON o.kind = a.other
        GROUP BY a.one, h.degree, h.side, h.n
        HAVING max(o.degree) = 1 AND CASE WHEN h.degree = 1 THEN h.side = 0 ELSE sum(o.n) <= h.n END
            AND NOT ($is_weak AND bool_or(h.is_tied OR o.is_tied))),
    own AS (SELECT kind, id, row_number() OVER (PARTITION BY kind ORDER BY id) AS place FROM open
        SEMI JOIN hubs USING (kind)),
    theirs AS (
        SELECT a.one AS kind, o.id, row_number() OVER (PARTITION BY a.one ORDER BY o.id) AS place
        FROM open AS o JOIN arcs AS a ON a.other = o.kind SEMI JOIN hubs ON hubs.kind = a.one)
    SELECT own.id AS match, unnest([own.id, theirs.id]) AS id FROM own
    JOIN theirs USING (kind, place)"""
_RIVALS = """
    SELECT o.id, $why AS why, [t.id] AS members FROM (
        SELECT a.one, f.id FROM arcs AS a JOIN (SELECT kind, min(id) AS id FROM open
            GROUP BY 1) AS f ON f.kind = a.other
        QUALIFY row_number() OVER (PARTITION BY a.one ORDER BY f.id) <= 3) AS t
    JOIN open AS o ON o.kind = t.one"""
_BATCHES = """
    WITH batches AS MATERIALIZED (
        SELECT side, bucket, clue, sum(units) AS units, min(day) AS first, max(day) AS last,
            list(id) AS ids
        FROM named GROUP BY ALL)
    SELECT a.ids[1] AS match, unnest(list_concat(a.ids, s.ids)) AS id
    FROM batches AS a JOIN (SELECT * REPLACE ($due AS units) FROM batches) AS s USING (bucket, clue)
    WHERE a.side = 0 AND s.side = 1 AND $agree AND $is_near"""
# A side with no such column has the batch that its text names, if it names just one.
_NAMED = """
    SELECT id, side, bucket, day, units, coalesce(batch, mentioned) AS clue FROM open
    LEFT JOIN (SELECT kind, min(clue) AS mentioned FROM found GROUP BY 1
        HAVING count(*) = 1) AS m USING (kind)
    WHERE coalesce(batch, mentioned) IS NOT NULL"""
_SHARING = "SELECT *, reference AS clue FROM open WHERE reference IS NOT NULL AND NOT is_tied"
# A row, and all that its text names or that name it. None of them may be in another such group.
_LISTED = """
    WITH few AS (SELECT * FROM sought QUALIFY count(*) OVER (PARTITION BY side, bucket, clue) = 1),
    links AS (
        SELECT f.kind AS one, s.kind AS other FROM found AS f JOIN few AS s USING (bucket, clue)
        WHERE f.side <> s.side),
    arcs AS MATERIALIZED (SELECT one, other FROM links UNION SELECT other, one FROM links),
    degrees AS MATERIALIZED (SELECT one AS kind, count(*) AS degree FROM arcs GROUP BY 1),
    groups AS (
        SELECT one AS clue, unnest(list_append(list(other), one)) AS kind
        FROM arcs JOIN degrees ON kind = other GROUP BY one HAVING max(degree) = 1 AND count(*) > 1)
    SELECT * FROM open JOIN groups USING (kind)
    QUALIFY NOT bool_or(is_tied) OVER (PARTITION BY clue)"""


def match_rows(matching: Matching, rule: Pass, within: int, *, has_dates: bool) -> None:
    """Where a reference alone leaves a tie, the date may settle it."""
    is_weak, windows = rule.by == "amount", [rule.within]
    if is_weak:
        windows = [within if rule.within is None else rule.within]
    elif has_dates:
        windows += [min(within, within if rule.within is None else rule.within), 0, rule.within]
    for number, days in enumerate(windows, 1):
        kinds = matching.store(_KINDS)
        if is_weak:
            kinds = matching.store(
                _WARY, kinds=kinds, items=matching.items, length=2 * (days or 0) + 1
            )
        if (arcs := _arcs(matching, kinds, rule, days if has_dates else None)) is None:
            return
        matching.accept(
            matching.store(_PAIRED, arcs=arcs, kinds=kinds, is_weak=is_weak), rule.title
        )
        rivals = matching.store(_RIVALS, arcs=arcs, why=f"Fits by {rule.title}, but is not sure")
        matching.engine.drop(kinds, arcs)
        if number == len(windows):
            matching.suggestions.append(rivals)
            matching.tie(rivals)
        elif not matching.count(rivals) and days == rule.within:
            return


def suggest(matching: Matching) -> None:
    """For rows that have had no candidate: those that nearly were."""
    kinds = matching.store(_KINDS)
    for rule, why in (
        (Pass(by="reference"), "Same reference, other amount"),
        (Pass(by="token"), "Reference in its text, other amount"),
        (Pass(by="amount"), "Same amount, other date"),
    ):
        days = 31 if rule.by == "amount" else None
        if (arcs := _arcs(matching, kinds, rule, days, any_amount=days is None)) is not None:
            matching.suggestions.append(matching.store(_RIVALS, arcs=arcs, why=why))


def match_batches(matching: Matching, rule: Pass, *, has_batches: bool) -> None:
    """By their column, by a reference that part payments share, or by a text that lists them."""
    near = "greatest(a.last, s.last) - least(a.first, s.first) <= $days"
    is_near = literal(True) if rule.within is None else template(near, days=rule.within)
    parts = {"due": _due(matching, rule), "agree": _agree(matching, rule), "is_near": is_near}

    def accept(named: Sql) -> None:
        matching.accept(matching.store(_BATCHES, named=named, **parts), rule.title)

    if has_batches:
        accept(matching.store(_NAMED, found=_found(matching, matching.store(_KINDS), "batch")[1]))
    accept(matching.store(_SHARING))
    sought, found = _found(matching, matching.store(_KINDS), "reference")
    accept(matching.store(_LISTED, sought=sought, found=found))


def _found(matching: Matching, kinds: Sql, clue: str) -> tuple[Sql, Sql]:
    sought = matching.store(_SOUGHT, kinds=kinds, clue=template(clue), most=MOST_WORDS)
    return sought, matching.store(_FOUND, kinds=kinds, sought=sought)


def _arcs(
    matching: Matching, kinds: Sql, rule: Pass, days: int | None, *, any_amount: bool = False
) -> Sql | None:
    """Between kinds of row, in both directions."""
    tables = (
        dict(zip(("sought", "found"), _found(matching, kinds, "reference"), strict=True))
        if rule.by == "token"
        else {}
    )
    offers = matching.engine.view(template(_CLUES[rule.by], kinds=kinds, **tables))
    day = literal(0) if days is None else template("day - DATE '0001-01-01'")
    sizes = {"days": days or 0, "length": 2 * (days or 0) + 1}
    band = literal(0) if any_amount else _band(matching, rule)
    slots = matching.store(
        _SLOTS,
        offers=offers,
        due=0 if any_amount else _due(matching, rule),
        day=day,
        band=band,
        period=template("day // $length", **sizes),
    )
    asking = matching.store(
        _ASKING,
        offers=offers,
        day=day,
        bands=template("[$band - 1, $band, $band + 1]" if rule.tolerance else "[$band]", band=band),
        periods=template(
            "list_distinct([(day - $days) // $length, (day + $days) // $length])", **sizes
        ),
    )
    [(tries,)] = matching.engine.rows(template(_TRIES, asking=asking, slots=slots))
    arcs = None
    if (tries or 0) > MOST_TRIED:
        matching.notices.append(
            f"The pass by {rule.title} was cut short, and matched nothing: it had "
            f"{counted(tries, 'pair')} to "
            "try. Narrow it with --same, --within or a smaller tolerance."
        )
    else:
        agree = literal(True) if any_amount else _agree(matching, rule)
        arcs = matching.store(_ARCS, asking=asking, slots=slots, days=days or 0, agree=agree)
    matching.engine.drop(slots, asking, *tables.values())
    return arcs


def _units(matching: Matching, amount: Decimal) -> int:
    return int(amount.scaleb(matching.places))


def _due(matching: Matching, rule: Pass) -> Sql:
    """What the source should show of a target's `units`. A fee is rounded half up to a cent."""
    if rule.fee is None:
        return template("units")
    top, bottom = rule.fee.share.as_integer_ratio()
    return template(
        "units - $fixed - (2 * abs(units) * $top + $whole) // (2 * $whole) * $cent",
        fixed=_units(matching, rule.fee.fixed),
        top=top,
        cent=(cent := 10 ** (matching.places - 2)),
        whole=bottom * cent,
    )


def _agree(matching: Matching, rule: Pass) -> Sql:
    """Of the amounts of `a` and `s`."""
    if rule.tolerance is None:
        return template("a.units = s.units")
    if rule.tolerance.measure == "absolute":
        return template(
            "abs(a.units - s.units) <= $size AND sign(a.units) * sign(s.units) >= 0",
            size=_units(matching, rule.tolerance.size),
        )
    top, bottom = rule.tolerance.size.as_integer_ratio()
    return template(
        "abs(a.units - s.units) * $bottom <= greatest(abs(a.units), abs(s.units)) * $top",
        top=top,
        bottom=bottom,
    )


def _band(matching: Matching, rule: Pass) -> Sql:
    """Amounts that agree lie in the same band, or with a tolerance in the next."""
    if rule.tolerance is None:
        return template("units")
    if rule.tolerance.measure == "absolute":
        return template("units // $size", size=max(_units(matching, rule.tolerance.size), 1))
    width = max(-1.01 * math.log1p(-float(rule.tolerance.size)), 1e-9)
    return template("floor(ln(abs(units) + 1) / $width)::BIGINT", width=width)
