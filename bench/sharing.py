"""What one scan of a MERGE's files saves when many views wait for it: SYNC with it, and without."""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from bench import lakes
from bench.append import time_statement
from bench.merge import create_sales, merge
from bench.store import live_views, publish

FILES = 20
KEYS = ("day", "store_id", "channel", "item_id % 100", "item_id div 10")


def processor_seconds(store: Path) -> float:
    return sum(int(view["cost"]["refresh_ms"]) for view in live_views(store)) / 1000


def run(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    spark, store, rows_per_file = lakes.start_lake(options, folder), folder / "store", options.rows // FILES
    sales = create_sales(spark, options.lake, FILES, rows_per_file)
    groupings = [*combinations(KEYS, 2), *combinations(KEYS, 1), *combinations(KEYS[:4], 3)][: options.views]
    queries = [f"SELECT {', '.join(keys)}, sum(qty), sum(paid) FROM {sales} GROUP BY ALL" for keys in groupings]
    publish(store, [{"id": f"mv{n}", "sql": sql} for n, sql in enumerate(queries)], budget_bytes=1 << 30)
    spark.sql("SYNC MATERIALIZED VIEWS").collect()
    ways = {"apart": options.views + 1, "shared": options.views}
    times = defaultdict(list)
    for number, way in enumerate(list(ways) * (1 + options.rounds)):
        merge(spark, sales, number, rows_per_file)
        spark.conf.set("spark.precast.refresh.sharedFrom", ways[way])
        before = processor_seconds(store)
        times[f"{way}, seconds"].append(time_statement(spark, "SYNC MATERIALIZED VIEWS"))
        times[f"{way}, processor seconds"].append(processor_seconds(store) - before)
        if [view["refresh"]["method"] for view in live_views(store)] != ["signed"] * len(queries):
            raise SystemExit("error: not every view was refreshed by signed changes")
    # The first round warms the JVM up.
    return {way: round(statistics.median(seconds[1:]), 2) for way, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sharing", description=__doc__)
    lakes.add_arguments(parser)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--views", type=int, default=16, choices=range(1, 20), metavar="1..19")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 5))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(run(options, Path(folder)), indent=2))


if __name__ == "__main__":
    main()
