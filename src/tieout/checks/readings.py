"""Gives columns their rules: profiles them in SQL, on a sample where that settles it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from tieout.datasets.base import Dataset
from tieout.engines.base import Engine, cell
from tieout.sql import Sql, any_of, column, count_distinct, count_rows, less, not_null, select
from tieout.values import profile
from tieout.values.decide import Wishes, decide, is_misled
from tieout.values.profile import Profile
from tieout.values.rules import Rule
from tieout.values.spelling import Ambiguous, Assumption, Side
from tieout.values.types import Kind

SAMPLE_CELLS = 50_000
SAMPLE_ROWS = (1_000, 10_000)
_CELLS_TO_DOUBT_BY = 5_000


@dataclass(frozen=True)
class Wanted:
    """One column as it stands in each of some datasets."""

    name: str
    positions: tuple[int, ...]
    wishes: Wishes
    masked: bool = False


@dataclass(frozen=True)
class Sample:
    rows: Sql
    count: int
    is_whole: bool


class Readings:
    def __init__(
        self, engine: Engine, datasets: Sequence[Dataset], columns: Sequence[Wanted]
    ) -> None:
        self._engine, self._datasets = engine, datasets
        self._columns = columns = [self._with_stated_kind(each) for each in columns]
        self._profiles: list[dict[int, Profile]] = [{} for _ in datasets]
        self._whole_files = [Profile()] * len(datasets)
        spelt = [n for n, each in enumerate(columns) if self._needs_profile(each)]
        self._is_sampled = bool(spelt)
        self.guessed: set[int] = set()
        """The columns whose rule rests on a sample."""
        if spelt:
            self._profile(spelt, [sample.rows for sample in self.samples])
            self.guessed = set() if all(each.is_whole for each in self.samples) else set(spelt)

    @cached_property
    def samples(self) -> list[Sample]:
        return [self._sample(dataset) for dataset in self._datasets]

    def rows(self, side: int) -> Sql:
        """All rows of a side. A small dataset is its own sample, and need not be read again."""
        if self._is_sampled and self.samples[side].is_whole:
            return self.samples[side].rows
        return self._datasets[side].relation.source

    def rules(self) -> tuple[list[Rule], list[str]]:
        """A rule for each column, and notices of what was assumed."""
        self.read_whole(n for n in self.guessed if self._is_doubtful(n))
        decided = [self._decide(n) for n in range(len(self._columns))]
        notices = [each.notice for _, assumptions in decided for each in assumptions]
        return [rule for rule, _ in decided], list(dict.fromkeys(notices))

    def rule(self, number: int, *, is_summed: bool = False) -> Rule:
        if number in self.guessed and self._is_doubtful(number):
            self.read_whole([number])
        return self._decide(number, is_summed)[0]

    def profile(self, side: int, position: int) -> Profile:
        return self._profiles[side].get(position, Profile())

    def could_merge(self, number: int, rule: Rule, side: int) -> bool:
        """Whether a key is read by value from a side's text, though nobody asked for that."""
        is_spelt = rule.sides[side].type.kind in (Kind.UNTYPED, Kind.TEXT)
        is_stated = self._columns[number].wishes.kind is not None
        return rule.kind is not Kind.TEXT and is_spelt and not is_stated

    def is_blank(self, number: int) -> bool:
        """Whether the sample shows no cell to judge a column by."""
        found = zip(self._profiles, self._columns[number].positions, strict=True)
        return number in self.guessed and not any(
            each.get(at, Profile()).cells for each, at in found
        )

    def read_whole(self, columns: Iterable[int]) -> None:
        if numbers := sorted(columns):
            self._profile(numbers, [self.rows(side) for side in range(len(self._datasets))])
            self.guessed -= set(numbers)

    def _with_stated_kind(self, wanted: Wanted) -> Wanted:
        sides = zip(self._datasets, wanted.positions, strict=True)
        stated = [
            wanted.wishes.kind,
            *(each.kinds.get(each.relation.names[at]) for each, at in sides),
        ]
        return replace(wanted, wishes=replace(wanted.wishes, kind=next(filter(None, stated), None)))

    def _sample(self, dataset: Dataset) -> Sample:
        fewest, most = SAMPLE_ROWS
        size = min(max(SAMPLE_CELLS // len(dataset.relation.names), fewest), most)
        rows = self._engine.store_first(select(None, dataset.relation.source), size + 1)
        [(count,)] = self._engine.rows(select([count_rows()], rows))
        return Sample(rows, count, count <= size)

    def _needs_profile(self, wanted: Wanted) -> bool:
        types = [
            each.relation.types[at]
            for each, at in zip(self._datasets, wanted.positions, strict=True)
        ]
        declared = {each.kind for each in types} - {Kind.UNTYPED, Kind.NULL}
        could_be = {wanted.wishes.kind} if wanted.wishes.kind else declared or {Kind.NUMBER}
        could_be |= {Kind.DATE for each in types if each.may_be_dates}
        return any(each.is_text for each in types) and bool(could_be & {Kind.NUMBER, Kind.DATE})

    def _profile(self, numbers: Sequence[int], sources: Sequence[Sql]) -> None:
        def of_side(side: int) -> None:
            positions, types = (
                {self._columns[n].positions[side] for n in numbers},
                self._datasets[side].relation.types,
            )
            if texts := sorted(at for at in positions if types[at].is_text):
                rows = self._engine.rows(profile.query([cell(at) for at in texts], sources[side]))
                self._profiles[side].update(
                    zip(texts, profile.profiles(rows, len(texts)), strict=True)
                )
            self._whole_files[side] = profile.together(self._profiles[side].values())

        self._engine.at_once([partial(of_side, side) for side in range(len(sources))])

    def _is_doubtful(self, number: int) -> bool:
        try:
            return any(each.doubtful for each in self._decide(number)[1])
        except Ambiguous:
            return True

    def _decide(self, number: int, is_summed: bool = False) -> tuple[Rule, list[Assumption]]:
        wanted = self._columns[number]
        sides = []
        for side, (dataset, at) in enumerate(zip(self._datasets, wanted.positions, strict=True)):
            name = dataset.relation.names[at]
            sides.append(
                Side(
                    dataset.label,
                    dataset.relation.types[at],
                    self.profile(side, at),
                    self._whole_files[side],
                    dataset.decimal.get(name, dataset.decimal.get("*")),
                    dataset.date_order.get(name, dataset.date_order.get("*")),
                )
            )
        wishes = replace(wanted.wishes, is_summed=True) if is_summed else wanted.wishes
        return decide(wanted.name, sides, wishes)


def casts_doubt(engine: Engine, rule: Rule, unread: Sequence[Sql], source: Sql, where: Sql) -> bool:
    """Whether cells that a rule could not read, and that made a difference, show it was misled."""
    cells = {f"c{n}": each for n, each in enumerate(unread)}
    names = list(map(column, cells))
    some = select(
        None,
        select(cells, source, where=where),
        where=any_of(map(not_null, names)),
        limit=_CELLS_TO_DOUBT_BY,
    )
    found = profile.profiles(engine.rows(profile.query(names, some)), len(names))
    return any(is_misled(rule, each) for each in found)


def read_alike(rules: Sequence[Rule], others: Sequence[Rule]) -> bool:
    return all(
        replace(a, spelt_alike=b.spelt_alike) == b for a, b in zip(rules, others, strict=True)
    )


def merging(engine: Engine, cells: Mapping[int, Sql], rows: Sql, keys: Sequence[Sql]) -> set[int]:
    """The key columns, of `cells`, that have two spellings under one key: 1.1 and 1.10."""
    spellings = {f"n{number}": count_distinct(each) for number, each in cells.items()}
    several = [count_rows(less(1, column(name))) for name in spellings]
    [found] = engine.rows(select(several, select(spellings, rows, group_by=keys)))
    return {number for number, count in zip(cells, found, strict=True) if count}


def text_key_notice(name: str) -> str:
    return f"The key '{name}' is compared as text: by value, two keys of one side would be one."
