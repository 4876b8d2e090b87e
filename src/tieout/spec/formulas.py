"""The labels of a job's row counts, and the formulas that must bring them to zero."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from tieout.errors import TieoutError, suggestion

LABELS = (
    "source_count",
    "insert_count",
    "match_count",
    "reject_count",
    "filter_count",
    "update_count",
    "update_insert_count",
    "end_date_count",
)
VARIANCE = "technical_reconciliation_variance"
_INSERTED = "{source_count} - {insert_count}"
DEFAULT_FORMULAS = {
    entity: formula
    for entities, formula in {
        "file transaction_fact": _INSERTED,
        "hub link": _INSERTED + " - {match_count} - {filter_count}",
        "satellite dimension_type_2": _INSERTED
        + " - ({update_insert_count} + {end_date_count})/2 - {match_count}",
        "dimension_type_1": _INSERTED + " - {match_count} - {update_count}",
        "snapshot_fact accumulating_snapshot_fact": _INSERTED + " - {update_count}",
    }.items()
    for entity in entities.split()
}
MAX_FORMULA = 500
_OPERATORS: dict[type, Callable[..., Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LABEL = re.compile(r"\{\s*(\w+)\s*\}")
_TOKEN = re.compile(rf"{_LABEL.pattern}|[0-9]+(?:\.[0-9]+)?|[-+*/()\s]")


@dataclass(frozen=True)
class Formula:
    entity: str
    text: str

    def __post_init__(self) -> None:
        if len(self.text) > MAX_FORMULA:
            raise self._mistake(f"it is longer than {MAX_FORMULA} characters")
        for label in self.labels:
            require_label(label, f"The formula of '{self.entity}'")
        if _TOKEN.sub("", self.text) or not self.labels:
            raise self._mistake("it must be made of {labels}, numbers, + - * / and brackets")
        self._computed(dict.fromkeys(LABELS, 1), undefined=Fraction(1))

    @property
    def labels(self) -> set[str]:
        return set(_LABEL.findall(self.text))

    @property
    def averages_versions(self) -> bool:
        """Whether a new version and an end date each count for half a row."""
        ones = dict.fromkeys(LABELS, 1)
        base, *moved = (
            self._computed(ones | more, undefined=Fraction(0))
            for more in ({}, {"update_insert_count": 3}, {"end_date_count": 3})
        )
        return moved[0] == moved[1] and abs(moved[0] - base) == 1

    def variance(self, counts: Mapping[str, int]) -> Fraction:
        return self._computed(counts)

    def filled(self, counts: Mapping[str, int]) -> str:
        return _LABEL.sub(lambda found: f"{counts.get(found[1], 0):,}", self.text)

    def _computed(self, counts: Mapping[str, int], undefined: Fraction | None = None) -> Fraction:
        source = " ".join(self.text.split())

        def value(node: ast.expr) -> Fraction:
            match node:
                case ast.Set(elts=[ast.Name(id=label)]):
                    return Fraction(counts.get(label, 0))
                case ast.Constant():
                    return Fraction(source[node.col_offset : node.end_col_offset])
                case ast.UnaryOp() if type(node.op) in _OPERATORS:
                    return _OPERATORS[type(node.op)](value(node.operand))
                case ast.BinOp() if type(node.op) in _OPERATORS:
                    left, right = value(node.left), value(node.right)
                    if right or not isinstance(node.op, ast.Div):
                        return _OPERATORS[type(node.op)](left, right)
                    if undefined is None:
                        raise self._mistake("with these counts it divides by zero")
                    return undefined
            raise SyntaxError

        try:
            return value(ast.parse(source, mode="eval").body)
        except SyntaxError:
            raise self._mistake("an operator or a bracket is missing or out of place") from None

    def _mistake(self, what: str) -> TieoutError:
        return TieoutError(
            f"The formula of '{self.entity}' cannot be computed: {what}. Set it with `tieout flow "
            "formula`.",
            excerpt=self.text,
        )


def formula_of(entity: str, formulas: Mapping[str, str]) -> Formula:
    if entity not in formulas:
        raise TieoutError(f"There is no entity type '{entity}'. {suggestion(entity, formulas)}")
    return Formula(entity, formulas[entity])


def require_label(label: str, where: str) -> None:
    if label not in LABELS:
        raise TieoutError(f"{where} has the unknown label '{label}'. {suggestion(label, LABELS)}")


def counts_of(given: Mapping[str, object]) -> dict[str, int]:
    counts = {}
    for label, value in given.items():
        require_label(label, "The job")
        if not (found := re.fullmatch(r"\s*([0-9]{1,18})(?:\.0*)?\s*", str(value))):
            raise TieoutError(
                f"{label} must be a whole number of 0 or more, in digits alone, not '{value}'."
            )
        counts[label] = int(found[1])
    return counts
