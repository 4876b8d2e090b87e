"""The company's systems, with the faults that real ones have. The same on every run."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

DAYS = 30
_CUSTOMERS = (
    "Alder & Finch",
    "Bäckerei Groß",
    "Café Zürich",
    "Dunmore Tools",
    "Eastgate Books",
    "Fjord Marine",
)
_REGIONS = ("North", "South", "West", "East")
_ACCOUNTS = {"0400": "Sales", "1200": "Bank", "1400": "Receivables", "4970": "Bank fees"}
Record = dict[str, Any]


class Company:
    def __init__(self, folder: Path, first_day: date) -> None:
        self._folder, self._first_day, chance = folder, first_day, Random(7)
        self._orders: list[Record] = []
        for day in range(DAYS):
            for _ in range(chance.randrange(25, 45)):
                region = chance.choice(_REGIONS)
                self._orders.append(
                    {
                        "order_id": 10_001 + len(self._orders),
                        "placed_on": first_day + timedelta(day),
                        "customer": chance.choice(_CUSTOMERS),
                        "region": region,
                        "quantity": chance.randrange(1, 9),
                        "amount": Decimal(chance.randrange(900, 48_000)).scaleb(-2),
                    }
                )

    def export(self, day: int) -> None:
        """Every system's files, as they are at the end of a day."""
        orders = [each for each in self._orders if self._day_of(each) <= day]
        self._write("shop/orders.csv", orders)
        self._write(
            "warehouse/orders.csv", filter(None, (self._loaded(each, day) for each in orders))
        )
        self._write(
            "erp/invoices.csv", (part for each in orders for part in self._invoices(each, day))
        )
        self._write(
            "erp/accounts.csv",
            ({"account": code, "name": name} for code, name in _ACCOUNTS.items()),
        )
        self._journal([each for each in orders if self._day_of(each) == day], day)
        self._crm(day)
        self._bank(orders, day)
        self._write(
            "hr/payroll.csv", ({"employee": n, "net": 2_000 + 37 * n} for n in range(1, 19))
        )
        receipt = self._folder / "hr/receipt.txt"
        receipt.write_text("18\n" if day < DAYS - 1 else "")

    def _day_of(self, order: Record) -> int:
        return int((order["placed_on"] - self._first_day).days)

    def _loaded(self, order: Record, today: int) -> Record | None:
        placed, number = self._day_of(order), order["order_id"]
        if (
            placed in (7, 8) and today < 13 and number % 2
        ):  # Cents are taken for euros, until a fix.
            return order | {"amount": order["amount"] * 100}
        if placed >= 17 and order["customer"] == "Café Zürich" and number % 3 == 0:
            return order | {"customer": order["customer"].encode().decode("cp1252")}
        if number == 10_137:
            return order | {"amount": order["amount"] + Decimal("7.31")}
        is_cut_off = (
            today in (21, DAYS - 1)
            and number
            > max(each["order_id"] for each in self._orders if self._day_of(each) <= today) - 9
        )
        return None if is_cut_off else order

    def _invoices(self, order: Record, today: int) -> list[Record]:
        number, amount = order["order_id"], order["amount"]
        parts = [amount - 5, Decimal("5.00")] if number % 11 == 0 else [amount]
        if number % 143 == 0 and today < self._day_of(order) + 9:
            del parts[-1]
        return [
            {
                "invoice": f"INV-{number}{'ab'[n] * (number % 11 == 0)}",
                "order_id": number,
                "amount": each,
            }
            for n, each in enumerate(parts)
        ]

    def _journal(self, orders: Sequence[Record], day: int) -> None:
        lines = [
            {"entry": each["order_id"], "account": account, "amount": sign * each["amount"]}
            for each in orders
            for account, sign in (("1400", 1), ("0400", -1))
        ]
        if day == DAYS - 1:
            lines[7]["account"] = lines[21]["account"] = "0410"
        self._write(f"inbox/JOURNAL_{self._first_day + timedelta(day)}.csv", lines)
        (self._folder / "inbox/control.txt").write_text(f"lines={len(lines)}\n")

    def _bank(self, orders: Sequence[Record], today: int) -> None:
        """Customers pay days late, some short and some naming nothing, and the bank charges."""
        books, bank = (
            [],
            [{"date": self._first_day, "amount": Decimal("-12.50"), "text": "ACCOUNT FEE"}],
        )
        for each in (each for each in orders if each["order_id"] % 6 == 0):
            number, placed, amount = each["order_id"], each["placed_on"], each["amount"]
            books.append({"date": placed, "amount": amount, "reference": f"INV-{number}"})
            if self._day_of(each) + (delay := number % 5) <= today and number % 61:
                text = each["customer"].upper() + f" INV-{number}" * bool(number % 7)
                paid = amount - (0 if number % 53 else Decimal("2.00"))
                bank.append({"date": placed + timedelta(delay), "amount": paid, "text": text})
        self._write("bank/statement.csv", bank)
        self._write("erp/receipts.csv", books)

    def _crm(self, day: int) -> None:
        """A migration, in which fewer rows are wrong at each rehearsal."""
        for table, wrong in {
            "contacts": 90 - 3 * day,
            "companies": 40 - 3 * day,
            "deals": 0,
        }.items():
            old = [
                {"id": n, "name": f"{table[:-1]} {n}", "postcode": f"0{1000 + n}"}
                for n in range(1, 201)
            ]
            self._write(f"crm/old/{table}.csv", old)
            self._write(
                f"crm/new/{table}.csv",
                (
                    each | {"postcode": f"{1000 + n}"} if n <= wrong else each
                    for n, each in enumerate(old, 1)
                ),
            )

    def _write(self, name: str, records: Iterable[Mapping[str, Any]]) -> None:
        rows, path = list(records), self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
