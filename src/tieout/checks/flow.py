"""Balances a job's row counts by the formula of its entity type."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

from tieout.errors import TieoutError, counted
from tieout.evidence import Evidence, Flaw
from tieout.result import CheckResult, Status
from tieout.spec.formulas import LABELS, Formula

# Jobs in the field use the second label for the first.
_STAND_INS = {
    **dict.fromkeys(("hub", "link"), ("filter_count", "reject_count")),
    **dict.fromkeys(
        ("snapshot_fact", "accumulating_snapshot_fact"), ("update_count", "update_insert_count")
    ),
}


@dataclass(frozen=True)
class Balance:
    formula: Formula
    counts: Mapping[str, int]
    """As they were reported."""
    used: Mapping[str, int]
    variance: Fraction

    @property
    def spelt_variance(self) -> str:
        # A third has no end. Its digits are cut, but never to zero.
        top, bottom = self.variance.as_integer_ratio()
        return format(Context(prec=60).divide(Decimal(top), Decimal(bottom)), "f")

    @property
    def has_unpaired_versions(self) -> bool:
        new, ended = (self.used.get(each, 0) for each in ("update_insert_count", "end_date_count"))
        return new != ended and self.formula.averages_versions

    @property
    def holds(self) -> bool:
        return not self.variance and not self.has_unpaired_versions

    @property
    def is_due_to_rejects(self) -> bool:
        is_exact = 0 < self.variance == self.counts.get("reject_count")
        is_subtracted = "reject_count" in self.formula.labels or self.used != self.counts
        return is_exact and not is_subtracted and not self.has_unpaired_versions

    @property
    def settings(self) -> dict[str, str]:
        return {
            "Formula": f"{self.formula.entity}: {self.formula.text}",
            "Variance": f"{self.formula.filled(self.used)} = {self.spelt_variance}",
        }

    @property
    def summary(self) -> str:
        said = f"{self.settings['Variance']}."
        if self.is_due_to_rejects:
            rejects = self.counts["reject_count"]
            said += f" The {counted(rejects, 'reject')} explain{'s' * (rejects == 1)} it."
        if self.has_unpaired_versions:
            said += (
                f" There are {counted(self.used.get('update_insert_count', 0), 'new version')} "
                f"for {counted(self.used.get('end_date_count', 0), 'end date')}, and they must "
                "be as many."
            )
        return f"The counts {'balance' if self.holds else 'do not balance'}: {said}"

    def flaw(self, part: str) -> Flaw:
        code, cause = "variance", "The row counts do not balance"
        if self.is_due_to_rejects:
            code, cause = "rejects", "Rows were rejected"
        elif not self.variance:
            code, cause = "unpaired_versions", "New versions and end dates are not as many"
        values = {label: str(count) for label, count in self.counts.items()}
        return Flaw(part, code, cause, values, self.spelt_variance)


def balance(formula: Formula, counts: Mapping[str, int]) -> Balance:
    if "source_count" not in counts:
        raise TieoutError("There is no source_count to balance. Report it as source_count=N.")
    used = counts = {label: counts[label] for label in LABELS if label in counts}
    meant, given = _STAND_INS.get(formula.entity, ("", ""))
    if given in counts and meant not in counts and formula.labels & {meant, given} == {meant}:
        used = counts | {meant: counts[given]}
    return Balance(formula, counts, used, formula.variance(used))


def check_flow(name: str, found: Balance, part: str) -> CheckResult:
    """`part` tells this variance from those that the hub has of the job's other runs."""
    meant, given = _STAND_INS.get(found.formula.entity, ("", ""))
    stood_in = found.used != found.counts
    return CheckResult(
        name,
        "flow",
        Status.SUCCESS if found.holds else Status.FAILED,
        found.summary,
        found.counts,
        notices=(f"{given} stands for {meant}, which was not reported.",) * stood_in,
        settings=found.settings,
        variance=found.spelt_variance,
        evidence=Evidence(sound=frozenset([part]))
        if found.holds
        else Evidence(flaws=(found.flaw(part),)),
    )
