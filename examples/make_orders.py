"""Writes a shop's orders and their copy in a warehouse, with the faults that loads really have.

Usage: python examples/make_orders.py FOLDER
"""

import sys
from pathlib import Path

import duckdb

ORDERS = """
    SELECT
        10001 + i AS order_id,
        TIMESTAMP '2026-03-01 06:00' + to_seconds(i * 530) AS placed_at,
        ['Alder & Finch', 'Bäckerei Groß', 'Café Zürich', 'Dunmore Tools'][1 + i * 7 % 11 % 4]
            AS customer,
        ['paid', 'paid', 'shipped', 'refunded'][1 + i * 5 % 13 % 4] AS status,
        CAST((500 + i * 7919 % 48000) * 0.01 AS DECIMAL(12, 2)) AS amount
    FROM range(5000) AS numbers(i)
"""
LOADED = """
    SELECT * REPLACE (
        CASE WHEN order_id % 400 = 7 THEN upper(customer) ELSE customer END AS customer,
        CASE
            WHEN order_id % 250 = 3 THEN amount * 100
            WHEN order_id = 12345 THEN amount + 7.31
            ELSE amount
        END AS amount
    )
    FROM orders
    WHERE placed_at < '2026-03-31 18:00'
"""


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    database = duckdb.connect()
    database.execute(f"CREATE TABLE orders AS {ORDERS}")
    database.sql("FROM orders").write_csv(str(folder / "shop.csv"))
    database.sql(LOADED).write_parquet(str(folder / "warehouse.parquet"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
