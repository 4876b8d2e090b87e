"""Prints Markdown tables. Arguments pick the workloads whose names hold any of them."""

import sys

from bench import aggregates, dashboard, databases, hub, loads, matching, rows, shapes, spark

TABLES = {
    "Workload | Tieout | diffly | datacompy": rows.AGAINST_PEERS,
    "Workload | Tieout | Baseline | Ratio": rows.AGAINST_A_BASELINE | aggregates.AGAINST_A_BASELINE,
    "Workload | Tieout | reladiff | Ratio": databases.AGAINST_RELADIFF,
    "Push-down | Tieout | Bytes | Share of a full fetch": databases.PUSHED_DOWN,
    "Connector | Rows | Seconds | Rows a second": databases.CONNECTORS,
    "Workload | With no hub | The first run adds | A rerun adds": hub.RECORDING,
    "Workload | Tieout | A bare COPY | Ratio": loads.AGAINST_COPY,
    "Workload | Tieout | datacompy | Ratio": spark.AGAINST_DATACOMPY,
    "Workload | Shuffled | Kept on the executors | Time": spark.SHUFFLED,
    "Workload | Tieout | An exact join | Recall of all rows": matching.AGAINST_A_JOIN,
    "Workload | A tenth | Whole | Ratio": shapes.GROWTH,
    "Workload | Command | Python | HTTP": shapes.INTERFACES,
    "Workload | Median | 95th percentile | Slowest": dashboard.PAGES,
}

for header, workloads in TABLES.items():
    words = [word.lower() for word in sys.argv[1:] or [""]]
    if names := [name for name in workloads if any(word in name.lower() for word in words)]:
        print(f"\n| {header} |\n|---|---|---|---|")
    for name in names:
        print(f"| {name} | {workloads[name]()} |", flush=True)
