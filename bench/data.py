"""The generated inputs. Each is made once, and is the same on every machine."""

from dataclasses import dataclass
from pathlib import Path

import duckdb

FOLDER = Path(".bench").absolute()

_COLUMNS = {
    "customer": "(hash(i * 256 + {n}) % 1000000)::int",
    "email": "'user' || hash(i * 256 + {n}) % 1000000 || '@example.com'",
    "status": "['new', 'paid', 'shipped', 'returned'][1 + (hash(i * 256 + {n}) % 4)::int]",
    "amount": "((hash(i * 256 + {n}) % 10000000) * 0.01)::decimal(18, 2)",
    "rate": "hash(i * 256 + {n}) % 1000000 / 1000",
    "booked": "date '2020-01-01' + (hash(i * 256 + {n}) % 2000)::int",
    "updated": "timestamp '2020-01-01' + to_seconds((hash(i * 256 + {n}) % 170000000)::bigint)",
    "active": "hash(i * 256 + {n}) % 2 = 0",
    "note": "case when hash(i * 256 + {n}) % 10 > 0 then left(md5(i::text), 20) end",
}
KEYS = {
    "id": "i as id",
    "uid": "md5(i::text)::uuid::text as uid",
    "store,week,line": "(i % 500)::int store, (i // 500 % 200)::int as week, i // 100000 line",
}
# Of the rows that differ: a tenth on each side only, and the rest changed in one of four ways.
_CHANGES = """
    (case when way in (2, 3, 4) then amount + (1 + hash(i * 256 - 2) % 5000) * 0.01
          when way = 5 then amount + 5 else amount end)::decimal(18, 2) as amount,
    case when way in (6, 7) then upper(email) else email end as email,
    case when way in (8, 9) then updated + interval 2 hour else updated end as updated
"""


@dataclass(frozen=True)
class Pair:
    """Two tables. The target is shuffled."""

    rows: int = 10_000_000
    ending: str = "parquet"
    key: str = "id"
    percent_differing: int = 1
    columns: int = 10

    def files(self) -> list[str]:
        stem = "-".join(str(each) for each in vars(self).values()).replace(",", "_")
        return [written(f"{stem}.{side}.{self.ending}", self.query(side)) for side in "ab"]

    def query(self, side: str) -> str:
        names = list(_COLUMNS)
        values = [
            f"{_COLUMNS[name].format(n=n)} as {name}{n // len(names) or ''}"
            for n, name in enumerate((names * self.columns)[: self.columns - 1])
        ]
        differs = f"hash(i * 256 - 1) % 100 < {self.percent_differing}"
        way = f"case when {differs} then hash(i * 256 - 3) % 10 else 10 end as way"
        order = "order by hash(i * 256 - 4)" if side == "b" else ""
        numbers = f"select i, {way} from range({self.rows}) t(i) {order}"
        table = f"select i, way, {KEYS[self.key]}, {', '.join(values)} from ({numbers})"
        if side == "a":
            return f"select * exclude (i, way) from ({table}) where way <> 0"
        return f"select * exclude (i, way) replace ({_CHANGES}) from ({table}) where way <> 1"


def written(name: str, query: str, options: str = "") -> str:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        unfinished = path.with_name(f"unfinished-{name}")
        with duckdb.connect(config={"temp_directory": str(FOLDER / "spill")}) as database:
            database.execute("set enable_progress_bar = false")
            database.execute(f"copy ({query}) to '{unfinished}' {options}")
        unfinished.replace(path)
    return str(path)


def german_twins(pair: Pair) -> tuple[list[str], list[str]]:
    """The same tables as clean UTF-8, and as cp1252 with semicolons and decimal commas."""
    clean, german = [], []
    commas = ", ".join(f"replace({each}::text, '.', ',') as {each}" for each in ("amount", "rate"))
    for side in "ab":
        query = f"select * replace (status || ' (geprüft)' as status) from ({pair.query(side)})"
        clean.append(written(f"clean.{side}.csv", query))
        german.append(str(path := FOLDER / f"cp1252.{side}.csv"))
        if not path.exists():
            utf8 = written("utf8.csv", f"select * replace ({commas}) from ({query})", "(sep ';')")
            path.write_text(Path(utf8).read_text(encoding="utf-8"), encoding="cp1252")
            Path(utf8).unlink()
    return clean, german


def workbooks(pair: Pair) -> list[str]:
    import xlsxwriter

    paths = [FOLDER / f"book.{side}.xlsx" for side in "ab"]
    for side, path in zip("ab", paths, strict=True):
        if not path.exists():
            rows = duckdb.execute(pair.query(side))
            with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
                sheet = book.add_worksheet()
                header = [name for name, *_ in rows.description]
                for number, row in enumerate([header, *rows.fetchall()]):
                    sheet.write_row(number, 0, row)
    return list(map(str, paths))
