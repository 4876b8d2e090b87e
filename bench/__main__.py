"""Prints Markdown tables. Arguments pick the workloads whose names hold any of them."""

import sys

from bench import aggregates, rows

TABLES = {
    "Workload | Tieout | diffly | datacompy": rows.AGAINST_PEERS,
    "Workload | Tieout | Baseline | Ratio": rows.AGAINST_A_BASELINE | aggregates.AGAINST_A_BASELINE,
}

for header, workloads in TABLES.items():
    print(f"\n| {header} |\n|---|---|---|---|")
    for name, run in workloads.items():
        if any(word.lower() in name.lower() for word in sys.argv[1:] or [""]):
            print(f"| {name} | {run()} |", flush=True)
