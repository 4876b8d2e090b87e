"""Pairs a dataset's columns with the table's, or gives them types if the table is to be made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tieout.checks import names
from tieout.checks.readings import Readings, Wanted
from tieout.datasets.base import Dataset
from tieout.engines.base import cell
from tieout.errors import TieoutError, listed
from tieout.loads import fitting
from tieout.loads.job import Job
from tieout.loads.slots import Slot
from tieout.sql import Sql, all_of, as_text, call, column, count_rows, is_null, matches, select
from tieout.values import numbers
from tieout.values.rules import Rule
from tieout.values.tolerance import decimal_places
from tieout.values.types import MAX_DIGITS, Kind

_PLAIN = {
    Kind.BOOLEAN: "boolean",
    Kind.TIME: "time",
    Kind.UUID: "uuid",
    Kind.JSON: "json",
    Kind.BINARY: "blob",
}
_ROOM_FOR_PLACES, _DIGITS_OF_A_DOUBLE = 10, 15


@dataclass(frozen=True)
class Copied:
    """A column of the dataset on its way into one of the table."""

    slot: Slot
    position: int
    rule: Rule


class Columns:
    def __init__(
        self, job: Job, dataset: Dataset, own: Mapping[str, str], *, is_sure: bool
    ) -> None:
        """`own` has the columns that the load fills by itself, each with its type if it is new.

        Unless `is_sure`, a sample may decide how the cells are read.
        """
        self._job, self._dataset, self._is_sure = job, dataset, is_sure
        spec, warehouse = job.spec, job.warehouse
        names.require_known(spec, [dataset])
        stated = [warehouse.slot(*each) for each in spec.columns.items()]
        self.slots = stated if job.is_new else warehouse.slots(job.table)
        titles = self._titles(own)
        if job.is_new:
            self.slots = self._designed(titles, own)
        paired = {at: self.slot(title) for at, title in titles.items()}
        if len({each.name for each in paired.values()}) < len(paired):
            raise TieoutError(
                f"Two columns of {dataset.label} would go into one of {job.table.name}. Mend map, "
                "or leave one out with ignore."
            )
        rules, self.notices = rules_for(job, dataset, paired, is_sure=is_sure)
        self.copied = [Copied(paired[at], at, rule) for at, rule in rules.items()]
        filled = {each.name for each in [*paired.values(), *filter(None, map(self.find, own))]}
        for slot in self.slots:
            if slot.is_required and not slot.has_default and slot.name not in filled:
                raise TieoutError(
                    f"{job.table.name} needs a value for '{slot.name}', and {dataset.label} has no "
                    "such column. Pair one with map, or derive it."
                )
        if unfilled := [
            each.name for each in self.slots if each.name not in filled and not each.has_default
        ]:
            self.notices.append(f"{dataset.label} has nothing for {listed(unfilled)}, left NULL.")

    def find(self, name: str) -> Slot | None:
        position = names.position_of(name, [each.name for each in self.slots])
        return None if position is None else self.slots[position]

    def slot(
        self, name: str, remedy: str = "Pair it with map, or leave it out with ignore"
    ) -> Slot:
        table = self._job.table.name
        if (slot := self.find(name)) is None:
            has = listed(each.name for each in self.slots)
            raise TieoutError(f"{table} has no column '{name}'. {remedy}. It has: {has}.")
        if slot.kind is None:
            raise TieoutError(
                f"'{slot.name}' of {table} is {slot.declared}, and Tieout cannot tell what that "
                "would round or cut. Give it another type, or leave it out with ignore."
            )
        return slot

    def of(self, name: str, setting: str) -> Copied:
        """By its name in the table, or in the dataset."""
        slot, at = self.find(name), names.position_of(name, self._dataset.relation.names)
        for each in sorted(self.copied, key=lambda each: each.slot != slot):
            if each.slot == slot or each.position == at:
                return each
        raise names.missing(
            name, "what is loaded", [each.slot.name for each in self.copied], setting
        )

    def _titles(self, own: Mapping[str, str]) -> dict[int, str]:
        """Of the columns that are copied, their names in the table."""
        spec, dataset = self._job.spec, self._dataset
        every = dataset.relation.names
        titles = {at: name for at, name in enumerate(every) if at != dataset.row_number}
        renamed = {names.require(old, dataset, "map"): new for old, new in spec.map.items()}
        looked_up = {
            names.require(name, dataset, "match")
            for each in spec.lookups.values()
            for name in each.match
        }
        ignored = names.chosen(spec.ignore, every)
        kept = [*spec.key, *spec.replace_by]
        for at, title in list((titles := titles | renamed).items()):
            is_ours = names.position_of(title, list(own)) is not None
            is_wanted = (
                at in renamed or self.find(title) or names.position_of(title, kept) is not None
            )
            if at in ignored or (at in looked_up and (is_ours or not is_wanted)):
                del titles[at]
            elif is_ours:
                raise TieoutError(
                    f"{dataset.label} has a column '{title}', which the load fills by itself. Give "
                    "it another name with map, or leave it out with ignore."
                )
        return titles

    def _designed(self, titles: Mapping[int, str], own: Mapping[str, str]) -> list[Slot]:
        job, dataset, warehouse = self._job, self._dataset, self._job.warehouse
        wanted = [
            Wanted(
                dataset.relation.names[at],
                (at,),
                names.wishes(job.spec, [dataset.relation.names[at]]),
            )
            for at in titles
        ]
        readings = Readings(job.engine, [dataset], wanted)
        rows = readings.rows(0) if self._is_sure else readings.samples[0].rows
        readings.read_whole(readings.guessed if self._is_sure else ())
        copied = [
            self.find(title)
            or warehouse.new_slot(title, *_type_for(job, readings.rule(n), cell(at), rows))
            for n, (at, title) in enumerate(titles.items())
        ]
        ours = [self.find(name) or warehouse.new_slot(name, kind) for name, kind in own.items()]
        keys = len(job.spec.lookups) + job.spec.is_dimension
        return list(dict.fromkeys([*ours[:keys], *copied, *self.slots, *ours[keys:]]))


def rules_for(
    job: Job, dataset: Dataset, slots: Mapping[int, Slot], *, is_sure: bool
) -> tuple[dict[int, Rule], list[str]]:
    """How to read each column as the kind that its slot holds."""
    wanted, titles = [], dataset.relation.names
    for at, slot in slots.items():
        stated = names.wishes(job.spec, [titles[at]])
        stated = replace(stated, kind=stated.kind or dataset.kinds.get(titles[at]))
        wanted.append(Wanted(titles[at], (at,), fitting.wishes_for(slot, stated)))
    readings = Readings(job.engine, [replace(dataset, kinds={})], wanted)
    readings.read_whole(readings.guessed if is_sure else ())
    found, notices = readings.rules()
    rules = {}
    for (at, slot), rule in zip(slots.items(), found, strict=True):
        if len(rule.currencies) > 1:
            raise TieoutError(
                f"'{titles[at]}' of {dataset.label} holds several currencies, which a number would "
                "lose. Derive the amount and the currency apart.",
                excerpt=" and ".join(sorted(rule.currencies)),
            )
        if rule.zone and not slot.is_zoned:
            notices.append(f"'{slot.name}' of {job.table.name} has no zone, and gets times in UTC.")
        zone = rule.zone or (job.spec.timezone if slot.is_zoned else None)
        rules[at] = replace(rule, kind=slot.kind or rule.kind, zone=zone)
    return rules, notices


def type_of_key(dataset: Dataset, position: int) -> str:
    """For a column that takes the surrogate keys of a dimension."""
    kind = dataset.relation.types[position].kind
    return "bigint" if kind in (Kind.NUMBER, Kind.NULL) else _PLAIN.get(kind, "text")


def _type_for(job: Job, rule: Rule, raw: Sql, rows: Sql) -> tuple[str, bool]:
    """A type, and whether its values have more digits than a float keeps."""
    held, value, text = rule.sides[0].type, column("v"), column("t")

    def measured(*figures: Sql) -> Sequence[int]:
        values = select({"v": rule.value(0, raw), "t": as_text(raw)}, rows)
        return [each or 0 for each in job.engine.rows(select(figures, values))[0]]

    if rule.kind is Kind.DATE:
        longest, clocks = measured(
            call("max", call("length", value)), count_rows(matches(text, ".*:.*"))
        )
        if longest > len("2026-05-31 12:00:00.123456"):
            return "timestamp(9)", False
        is_day = longest <= 10 and not clocks and not held.stored_as.startswith("TIMESTAMP")
        return "timestamptz" if rule.zone else "date" if is_day else "timestamp", False
    if rule.kind is not Kind.NUMBER:
        return _PLAIN.get(rule.kind, "text"), False
    if held.is_float:
        return "double precision", False
    whole, places, points, codes = measured(
        call("max", call("length", call("split_part", call("ltrim", value, "-"), ".", 1))),
        call("max", decimal_places(value)),
        count_rows(matches(text, ".*[.,][0-9]+")),
        count_rows(all_of([is_null(value), matches(text, numbers.MACHINE.pattern)])),
    )
    is_wide = (bool(places) and whole + places > _DIGITS_OF_A_DOUBLE) or whole > 18
    if codes or whole + places > MAX_DIGITS:
        return "text", False
    if held.stored_as.startswith("DECIMAL"):
        return held.stored_as.lower(), is_wide
    if not points and not places and (whole <= 18 or held.stored_as == "BIGINT"):
        return "whole" if held.is_text else "bigint", False
    if places <= _ROOM_FOR_PLACES <= MAX_DIGITS - whole:
        return "decimal", is_wide
    return f"decimal({MAX_DIGITS},{places})", is_wide
