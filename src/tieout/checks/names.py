"""Finds columns by the names that users give them, and pairs the columns of two sides."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TypeVar

from tieout.datasets.base import Dataset
from tieout.datasets.heading import folded
from tieout.errors import TieoutError, listed, suggestion
from tieout.spec.checks import CheckSpec, IfPresent
from tieout.values.decide import Wishes
from tieout.values.types import Kind

_Spec = TypeVar("_Spec", bound=CheckSpec)


def position_of(name: str, names: Sequence[str]) -> int | None:
    """By the exact name, or else ignoring case, blanks and underscores if only one fits."""
    if name in names:
        return names.index(name)
    fitting = [position for position, each in enumerate(names) if folded(each) == folded(name)]
    return fitting[0] if len(fitting) == 1 else None


def require(name: str, dataset: Dataset, setting: str) -> int:
    names = dataset.relation.names
    if (position := position_of(name, names)) is None:
        raise missing(name, dataset.label, names, setting)
    return position


def missing(name: str, label: str, names: Sequence[str], setting: str) -> TieoutError:
    advice = suggestion(name, names)
    if advice.startswith("Did"):
        advice += f" The columns are: {listed(names)}."
    return TieoutError(f"{setting} names '{name}', but {label} has no such column. {advice}")


def split(given: Iterable[str], known: Sequence[str]) -> list[str]:
    """`a,b` is two names, unless a column is called that."""
    return [
        part
        for name in given
        for part in (
            [name] if name in known else (type(name)(each.strip()) for each in name.split(","))
        )
        if part
    ]


def matching(pattern: str, names: Sequence[str]) -> set[int]:
    if (position := position_of(pattern, names)) is not None:
        return {position}
    return {n for n, name in enumerate(names) if fnmatchcase(name.casefold(), pattern.casefold())}


def chosen(
    patterns: Sequence[str], names: Sequence[str], mapping: Mapping[str, str] | None = None
) -> set[int]:
    """The columns that any pattern names, and those that `mapping` pairs with such a name."""
    given = split(patterns, names)
    partners = [
        position_of(name, names)
        for pair in (mapping or {}).items()
        if any(matching(each, pair) for each in given)
        for name in pair
    ]
    return {at for each in given for at in matching(each, names)} | {
        at for at in partners if at is not None
    }


def require_known(spec: CheckSpec, datasets: Sequence[Dataset]) -> None:
    """Every column that the shared settings name must be in some dataset."""
    every = list(dict.fromkeys(name for each in datasets for name in each.relation.names))
    settings = {
        "--mask": split(spec.mask, every),
        "--as": spec.as_,
        "--decimal": spec.decimal,
        "--date-order": spec.date_order,
    }
    for setting, given in settings.items():
        for name in given:
            if not isinstance(name, IfPresent) and not any(
                matching(name, each.relation.names) for each in datasets
            ):
                raise missing(name, "the data", every, setting)


def masking_derived(spec: _Spec, datasets: Sequence[Dataset]) -> _Spec:
    """A column that is made from a masked one is masked too."""
    patterns = split(spec.mask, [name for each in datasets for name in each.relation.names])
    derived = [
        IfPresent(name)
        for each in datasets
        for name, origins in each.origins.items()
        if any(matching(pattern, sorted(origins)) for pattern in patterns)
    ]
    return replace(spec, mask=tuple(dict.fromkeys([*spec.mask, *derived])))


def wishes(spec: CheckSpec, known_as: Sequence[str]) -> Wishes:
    """What the shared settings ask of a column with these names."""

    def stated(by_column: Mapping[str, str]) -> str | None:
        found = (
            value
            for name, value in by_column.items()
            if name != "*" and any(matching(name, [each]) for each in known_as)
        )
        return next(found, by_column.get("*"))

    kind = stated(spec.as_)
    return Wishes(
        kind=Kind(kind) if kind else None,
        trim=spec.trim,
        ignore_case=spec.ignore_case,
        timezone=spec.timezone,
        decimal=stated(spec.decimal),
        date_order=stated(spec.date_order),
    )


def pair(source: Dataset, target: Dataset, mapping: Mapping[str, str]) -> dict[int, int]:
    """The target position of each source position that has one."""
    pairs: dict[int, int] = {}
    for left, right in mapping.items():
        if isinstance(left, IfPresent) and None in (
            position_of(left, source.relation.names),
            position_of(right, target.relation.names),
        ):
            continue
        position = require(right, target, "--map")
        if position in pairs.values():
            raise TieoutError(f"--map pairs '{right}' with two columns. Keep one.")
        pairs[require(left, source, "--map")] = position
    for spelling in (str, folded):
        left_free = _by_name(source, spelling, set(pairs), by_position=not target.has_header)
        right_free = _by_name(
            target, spelling, set(pairs.values()), by_position=not source.has_header
        )
        for name, positions in left_free.items():
            if len(positions) == 1 and len(right_free.get(name, ())) == 1:
                pairs[positions[0]] = right_free[name][0]
    return dict(sorted(pairs.items()))


def _by_name(
    dataset: Dataset, spelling: Callable[[str], str], taken: set[int], *, by_position: bool
) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(dataset.relation.names):
        if position not in taken:
            positions[spelling(f"column_{position + 1}" if by_position else name)].append(position)
    return positions
