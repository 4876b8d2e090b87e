"""Synthetic bank statements and books, with the truth about which rows belong together."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from random import Random

SETTINGS = {"same": "account", "batch": {"target": "batch"}, "fee": "2.9% + 0.30"}
_ROUND = [1000, 2000, 2500, 5000, 7500, 10_000, 15_000, 20_000, 25_000, 50_000, 100_000]
_DAYS = [str(date(2026, 5, 1) + timedelta(n)) for n in range(70)]
_NAMES = ["ALDER LTD", "Dunmore Tools", "EASTGATE", "Fjord Marine AS", "K. Osei", "Müller GmbH"]
_SHARES = {
    "reference": 25,
    "in text": 46,
    "garbled": 7,
    "garbled and round": 4,
    "fee": 7,
    "batch": 2,
    "split": 1,
    "bank orphan": 3,
    "book orphan": 3,
}
_UNDECIDABLE = ("garbled and round", "split")


class Month:
    """A row is decidable if it carries a reference, or an amount that nothing else has."""

    def __init__(self, rows: int, seed: int) -> None:
        self._chance, self._accounts = Random(seed), max(rows // 20_000, 1)
        self.bank: list[list[object]] = []
        self.books: list[list[object]] = []
        self.event_of: dict[str, int] = {}
        self.decidable: set[str] = set()
        self.paired: set[str] = set()
        self._used: set[tuple[int, int]] = set()
        for event in range(2 * rows):
            if len(self.bank) == rows:
                break
            self._add(event, self._chance.choices(list(_SHARES), list(_SHARES.values()))[0])

    def write(self, folder: Path) -> tuple[Path, Path]:
        header, paths = ["line", "account", "date", "amount", "reference"], []
        for name, rows, last in (("bank", self.bank, "text"), ("books", self.books, "batch")):
            paths.append(folder / f"{name}.csv")
            with paths[-1].open("w", encoding="utf-8", newline="") as stream:
                shuffled = self._chance.sample(rows, len(rows))
                csv.writer(stream).writerows([[*header, last], *shuffled])
        return paths[0], paths[1]

    def score(self, matched: Iterable[tuple[object, str]]) -> tuple[float, float, float]:
        """Of (match, line): precision, recall of the decidable, and recall of all that pair."""
        groups = defaultdict(list)
        for match, line in matched:
            groups[match].append(line)
        right = {
            line
            for lines in groups.values()
            if len({self.event_of[each] for each in lines}) == 1
            for line in lines
        }
        return (
            len(right) / sum(map(len, groups.values())),
            len(right & self.decidable) / len(self.decidable),
            len(right) / len(self.paired),
        )

    def _add(self, event: int, kind: str) -> None:
        chance = self._chance
        account, day = chance.randrange(self._accounts), chance.randrange(31)
        reference, name = f"INV-{100_000 + event}", chance.choice(_NAMES)

        def amount(round_share: float = 0.3, *, is_unique: bool = False) -> int:
            if chance.random() < round_share:
                return chance.choice(_ROUND)
            while True:
                cents = int(chance.lognormvariate(10, 1.2)) + 101
                if (account, -cents) not in self._used and not (
                    is_unique and (cents in _ROUND or (account, cents) in self._used)
                ):
                    self._used.add((account, -cents if is_unique else cents))
                    return cents

        def row(side: list[list[object]], late: int, cents: int, own: str, last: str = "") -> None:
            line = f"L{len(self.event_of)}"
            side.append([line, account, _DAYS[day + late], f"{cents / 100:.2f}", own, last])
            self.event_of[line] = event
            if "orphan" not in kind:
                self.paired.add(line)
                self.decidable.update([line] * (kind not in _UNDECIDABLE))

        soon, late = chance.randrange(4), int(min(chance.expovariate(0.25), 35))
        if kind in ("batch", "split"):
            parts = [amount() for _ in range(chance.randint(2, 6 if kind == "batch" else 3))]
            batch = f"B{event}" * (kind == "batch")
            for n, each in enumerate(parts):
                row(self.books, 0, each, f"{reference}-{n}", batch)
            row(self.bank, soon, sum(parts), "", f"SETTLEMENT {batch}")
            return
        shares = {"garbled": 0, "garbled and round": 1}
        cents = amount(shares.get(kind, 0.3), is_unique=kind == "garbled")
        if kind != "bank orphan":
            row(self.books, 0, cents, reference)
        if kind == "reference":
            row(self.bank, late, cents, reference.lower(), name)
        elif kind in ("in text", "bank orphan"):
            row(self.bank, late, cents, "", f"{name} PAYMENT {reference}, THANKS")
        elif kind == "fee":
            row(self.bank, soon, cents - 30 - (cents * 29 + 500) // 1000, "", f"CARD {reference}")
        elif kind != "book orphan":
            at = chance.randrange(4, len(reference))
            slip = chance.choice(["", "O", str((int(reference[at]) + 1) % 10)])
            row(self.bank, soon, cents, "", f"{name} {reference[:at]}{slip}{reference[at + 1 :]}")
