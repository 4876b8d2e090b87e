"""What the kinds of check say alike."""

from collections.abc import Sequence

from tieout.datasets.base import Dataset
from tieout.errors import TieoutError, counted
from tieout.spec.checks import CheckSpec


def refuse_empty(spec: CheckSpec, datasets: Sequence[Dataset], rows: Sequence[int]) -> None:
    """Nobody watches a scheduled run, and a check of no rows would pass."""
    if not any(rows) and not spec.allow_empty:
        labels = " and ".join(dict.fromkeys(each.label for each in datasets))
        raise TieoutError(
            f"There are no rows at all in {labels}, so nothing is proved. If that can be right, "
            "set allow_empty: true."
        )


def groups_summary(invalid: int, total: int, failing: str, passing: str) -> str:
    """The verbs are in the plural."""
    if invalid:
        return f"{invalid:,} of {counted(total, 'group')} {failing}{'s' * (invalid == 1)}."
    if total == 1:
        return f"The one group {passing}{'es' if passing.endswith('s') else 's'}."
    return (
        f"All {total:,} groups {passing}." if total else "Nothing was compared: there are no rows."
    )
