"""The rows that are still open, and the matches made so far."""

from dataclasses import dataclass, field

from tieout.engines.base import Engine
from tieout.sql import Operand, Sql, count_rows, select, template

_OPEN = """
    SELECT id, side, kind, bucket, day, units, false AS is_tied, identity,
        nullif(trim(regexp_replace(lower(coalesce(reference, text)), $separators, ' ', 'g')),
            '') AS reference,
        trim(regexp_replace(lower(concat_ws(' ', reference, text)), $separators, ' ',
            'g')) AS words,
        nullif(trim(regexp_replace(lower(batch), $separators, ' ', 'g')), '') AS batch
    FROM items WHERE earlier IS NULL AND units IS NOT NULL"""
# A hyphen or a point inside a word is part of it: INV-10 is not in INV-10-2.
_SEPARATORS = r"(?:[-._]*[^\pL\pM\pN._-]+[-._]*|^[-._]+|[-._]+$)+"
_VETOED = """
    SELECT DISTINCT p.match FROM proposed AS p JOIN open AS o USING (id)
    JOIN vetoes AS v ON split_part(v.c1, '-', 1) = split_part(o.identity, '-', 1)
    GROUP BY p.match, v.c0 HAVING count(DISTINCT o.side) = 2"""


@dataclass
class Matching:
    engine: Engine
    items: Sql
    open: Sql
    places: int
    vetoes: Sql | None
    made: list[Sql] = field(default_factory=list)
    """Each has `match`, which is the least id of its rows, `id` and `pass`."""
    suggestions: list[Sql] = field(default_factory=list)
    """Each has `id`, `why`, and the ids that it might match as `members`."""
    notices: list[str] = field(default_factory=list)
    is_repeat: bool = False
    """With nothing new, what the last run left open stays so, though it has fewer rivals now."""

    @classmethod
    def of(cls, engine: Engine, items: Sql, places: int, vetoes: Sql | None) -> "Matching":
        return cls(
            engine,
            items,
            engine.store(template(_OPEN, items=items, separators=_SEPARATORS)),
            places,
            vetoes,
        )

    def store(self, text: str, **parts: Operand) -> Sql:
        return self.engine.store(template(text, open=self.open, **parts))

    def count(self, rows: Sql) -> int:
        return int(self.engine.rows(select([count_rows()], rows))[0][0])

    @property
    def is_done(self) -> bool:
        return len(self.engine.rows(template("SELECT DISTINCT side FROM open", open=self.open))) < 2

    def accept(self, proposed: Sql, title: str) -> None:
        """`proposed` has `match` and `id`. What a person has undone is not matched again."""
        if self.is_repeat:
            self.tie(proposed)
            return
        if self.vetoes is not None:
            vetoed = self.store(_VETOED, proposed=proposed, vetoes=self.vetoes)
            self.tie(
                self.store(
                    "SELECT id FROM proposed SEMI JOIN vetoed USING (match)",
                    proposed=proposed,
                    vetoed=vetoed,
                )
            )
            proposed = self.store(
                "SELECT * FROM proposed ANTI JOIN vetoed USING (match)",
                proposed=proposed,
                vetoed=vetoed,
            )
        made = self.store(
            "SELECT min(id) OVER (PARTITION BY match) AS match, id, $title AS pass FROM proposed",
            proposed=proposed,
            title=title,
        )
        if self.count(made):
            self.made.append(made)
            self._replace("SELECT * FROM open ANTI JOIN made USING (id)", made=made)

    def tie(self, rows: Sql) -> None:
        """No weaker evidence may match them, though they stay the rivals of other rows."""
        if self.count(rows):
            self._replace(
                "SELECT * REPLACE (is_tied OR id IN (SELECT id FROM tied) AS is_tied) FROM open",
                tied=rows,
            )

    def _replace(self, text: str, **parts: Operand) -> None:
        before, self.open = self.open, self.store(text, **parts)
        self.engine.drop(before)
