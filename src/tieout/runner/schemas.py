"""Pairs the tables of two databases, schemas or folders by name, and compares each pair."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tieout.datasets.heading import folded
from tieout.datasets.listing import Listing
from tieout.datasets.sources import Source
from tieout.errors import TieoutError, suggestion
from tieout.evidence import TABLE_PART, Evidence, Flaw
from tieout.result import CheckResult, Status
from tieout.spec.checks import RowsSpec
from tieout.spec.connections import SqlText
from tieout.spec.schemas import TABLE, SchemaSpec


@dataclass(frozen=True)
class TablePair:
    name: str
    source: Source | None
    target: Source | None
    spec: RowsSpec
    where: SqlText | None = None

    def as_lone(self, name: str, source: Listing, target: Listing) -> CheckResult:
        side, has, lacks = ("source", source, target) if self.source else ("target", target, source)
        return CheckResult(
            name,
            "rows",
            Status.FAILED,
            f"Only the {side} has this table: it is in {has.label} and not in {lacks.label}.",
            {f"tables_{side}_only": 1},
            evidence=Evidence(
                flaws=(Flaw(TABLE_PART, f"table_{side}_only", f"The table is only in the {side}"),)
            ),
        )


def pair_tables(source: Listing, target: Listing, spec: SchemaSpec) -> list[TablePair]:
    def is_kept(name: str) -> bool:
        patterns = [part.strip().casefold() for each in spec.exclude for part in each.split(",")]
        return not any(
            fnmatchcase(spelling.casefold(), pattern)
            for pattern in patterns
            for spelling in (name, _bare(name))
        )

    overrides = {}
    for given, override in spec.tables.items():
        if not (found := dict(_paired({given: given}, list(source.tables)))):
            raise TieoutError(
                f"tables names '{given}', but {source.label} has no such table. "
                f"{suggestion(given, source.tables)}"
            )
        overrides[found[given]] = override

    def in_target(name: str) -> str:
        if name in overrides and overrides[name].target:
            return overrides[name].target
        schema = name.removesuffix(_bare(name))
        return schema * ("." not in spec.target_name) + spec.target_name.replace(TABLE, _bare(name))

    # A table that is left out takes its partner with it.
    partners = dict(_paired({name: in_target(name) for name in source.tables}, list(target.tables)))
    pairs = [
        TablePair(
            name,
            table,
            target.tables.get(partners.get(name, "")),
            spec.of_table(overrides.get(name)),
            overrides[name].where if name in overrides else None,
        )
        for name, table in source.tables.items()
        if is_kept(name)
    ]
    before, _, after = folded(_bare(spec.target_name.replace(TABLE, "\0"))).partition("\0")
    taken = set(partners.values())
    pairs += [
        TablePair(name + " (target)" * (name in source.tables), None, table, spec.of_table(None))
        for name, table in target.tables.items()
        if name not in taken and is_kept(name)
        if folded(_bare(name)).startswith(before) and folded(name).endswith(after)
    ]
    if not pairs:
        raise TieoutError(f"There are no tables to compare in {source.label} and {target.label}.")
    return pairs


def _bare(name: str) -> str:
    return name.rpartition(".")[2]


def _paired(wanted: Mapping[str, str], names: list[str]) -> Iterator[tuple[str, str]]:
    """Exactly, then as columns pair, then with no regard to schemas, where only one fits."""
    left, free = dict(wanted), list(names)
    spellings: tuple[Callable[[str], str], ...] = (str, folded, lambda name: folded(_bare(name)))
    for spelling in spellings:
        counts = Counter(map(spelling, left.values())), Counter(map(spelling, free))
        by_spelling = {spelling(name): name for name in free}
        for own, name in list(left.items()):
            if counts[0][spelling(name)] == counts[1][spelling(name)] == 1:
                yield own, by_spelling.pop(spelling(name))
                del left[own]
        free = [name for name in free if spelling(name) in by_spelling]
