"""Prints Markdown tables. Arguments pick the workloads whose names hold any of them."""

import sys

from bench import aggregates, databases, rows

TABLES = {
    "Workload | Tieout | diffly | datacompy": rows.AGAINST_PEERS,
    "Workload | Tieout | Baseline | Ratio": rows.AGAINST_A_BASELINE | aggregates.AGAINST_A_BASELINE,
    "Workload | Tieout | reladiff | Ratio": databases.AGAINST_RELADIFF,
    "Push-down | Tieout | Bytes | Share of a full fetch": databases.PUSHED_DOWN,
    "Connector | Rows | Seconds | Rows a second": databases.CONNECTORS,
}

for header, workloads in TABLES.items():
    print(f"\n| {header} |\n|---|---|---|---|")
    for name, run in workloads.items():
        if any(word.lower() in name.lower() for word in sys.argv[1:] or [""]):
            print(f"| {name} | {run()} |", flush=True)
