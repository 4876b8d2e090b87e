"""What any kind of check shows of its discrepancies, so that the hub can follow them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from sqlglot import exp

Hide: TypeAlias = Callable[["exp.Expr"], "exp.Expr"]
"""Turns the text of a masked value into a keyed digest."""
Query: TypeAlias = Callable[[Hide], "exp.Expr"]

UNEXPLAINED = "unexplained"
AGE_BANDS = {"0-1 days": 1, "2-7 days": 7, "8-30 days": 30, "31-90 days": 90}
OLDEST_BAND = "over 90 days"
ITEM_COLUMNS = (
    "key_text",  # The key's canonical texts, as a JSON array.
    "record",  # The key in words.
    "part",  # The metric or the rule.
    "occurrence",
    "type",
    "cause_code",  # Unlike the sentence, it quotes no data, and so stays from run to run.
    "cause",
    "differs_in",  # A JSON array of names.
    "source_values",  # A JSON object of texts.
    "target_values",
    "fingerprint",  # The same for as long as the values that differ are.
    "source_amount",
    "target_amount",
    "difference",
    "currency",
    "transaction_date",
)


@dataclass(frozen=True)
class Flaw:
    """A discrepancy of the whole, such as a column or a table that one side lacks."""

    part: str
    type: str
    cause: str
    values: Mapping[str, str] = field(default_factory=dict)
    difference: str | None = None


@dataclass(frozen=True)
class Basis:
    """What was compared, and how. Runs can speak for each other only as far as this agrees."""

    key: tuple[str, ...] = ()
    key_rules: str = ""
    parts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Each column, metric or rule, with the settings that loosen it."""


@dataclass(frozen=True)
class Ledger:
    """Of a match check, the queries of all that the hub keeps from one run for the next."""

    new_items: "exp.Expr"
    known_items: "exp.Expr"
    matches: "exp.Expr"


@dataclass(frozen=True)
class Evidence:
    basis: Basis = Basis()
    items: Query | None = None
    """A row of `ITEM_COLUMNS` for each discrepancy."""
    seen: Query | None = None
    """The `key_text` of every key that either side has, and `is_pending`."""
    flaws: tuple[Flaw, ...] = ()
    sound: frozenset[str] = frozenset()
    """The parts in which a flaw was looked for and not found."""
    has_masks: bool = False
    statement: "exp.Expr | None" = None
    """The query that reached the verdict."""
    allows: Callable[[int], bool] = lambda _invalid: False
    """Whether the check's allowance covers this many invalid records."""
    records: Callable[[Hide], Mapping[str, object]] | None = None
    """For some failed groups, by their key in words: a few rows of each input."""
    can_be_accepted: bool = True
    """No acceptance makes a success of a load that did not happen."""
    ledger: Ledger | None = None


TABLE_PART = "(the table)"
