"""How much slower planning gets with many views of which none matches.

One JVM holds two sessions over the same files: plain Spark, and Spark with Precast and the views.
They take turns to plan each query, from its text to its physical plan. Nothing is run.
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from bench.spark import register_tables, start_spark
from bench.store import publish

DATABASE = "shop"
TABLES = {
    "sales": "id, id % 50 AS item_id, id % 7 AS store_id, id % 365 AS day, id % 11 AS qty, "
    "id % 97 AS price, id % 3 AS channel, id % 41 AS cust_id",
    "items": "id AS item_id, id % 9 AS category, id % 13 AS brand",
    "stores": "id AS store_id, id % 4 AS region",
    "returns": "id AS sale_id, id % 5 AS reason, id % 3 AS qty",
}
QUERIES = {
    "other tables": "SELECT reason, sum(qty) FROM returns WHERE sale_id > 5 GROUP BY reason",
    "same table, other columns": "SELECT cust_id, sum(qty) FROM sales WHERE day > 5 GROUP BY cust_id",
    "same table, no filter": "SELECT channel, sum(qty) FROM sales GROUP BY channel",
    "same join, other columns": "SELECT category, count(DISTINCT cust_id) FROM sales "
    "JOIN items USING (item_id) WHERE day = 7 GROUP BY category",
    "same columns, other constants": "SELECT channel, sum(qty) FROM sales WHERE day = -1 GROUP BY channel",
}


@dataclass
class Measurement:
    query: str
    plain_ms: float
    precast_ms: float
    ratio: float
    first_ms: float


def definitions() -> Iterator[str]:
    """Views of one table and of two joins, at several grains, each for one day."""
    shapes = [
        ("sales", ["channel", "store_id", "item_id, channel"]),
        ("sales JOIN items USING (item_id)", ["category", "brand", "category, channel"]),
        ("sales JOIN stores USING (store_id)", ["region", "region, channel"]),
    ]
    for day in itertools.count():
        for source, grains in shapes:
            for keys in grains:
                yield (
                    f"SELECT {keys}, sum(qty) AS qty, sum(price) AS price, count(*) AS n "
                    f"FROM {source} WHERE day = {day} GROUP BY {keys}"
                )


def session_with_precast(plain: SparkSession, store: Path) -> SparkSession:
    context: Any = plain.sparkContext
    context._jsc.sc().conf().set("spark.sql.extensions", "io.precast.PrecastExtensions")
    java_session: Any = plain._jsparkSession
    java_class = getattr(context._jvm, java_session.getClass().getName())
    session = SparkSession(context, java_class(context._jsc.sc()))
    session.conf.set("spark.precast.store", str(store))
    return session


def elapsed_ms(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def planner(spark: SparkSession, sql: str) -> Callable[[], object]:
    java_session: Any = spark._jsparkSession
    return lambda: java_session.sql(sql).queryExecution().executedPlan()


def calls_ms(spark: SparkSession) -> float:
    """What the three calls from Python cost, which would otherwise flatter the ratio."""
    java_session: Any = spark._jsparkSession
    idle = [elapsed_ms(lambda: java_session.sessionState().conf().getClass()) for _ in range(500)]
    return statistics.median(idle)


def measure(name: str, plain: SparkSession, precast: SparkSession, rounds: int) -> Measurement:
    planners = [planner(plain, QUERIES[name]), planner(precast, QUERIES[name])]
    first_ms = elapsed_ms(planners[1])
    times: list[list[float]] = [[], []]
    for turn in range(2 * rounds):
        for side in (turn % 2, 1 - turn % 2):
            times[side].append(elapsed_ms(planners[side]))
    if any(row.used for row in precast.sql(f"EXPLAIN REWRITE {QUERIES[name]}").collect()):
        raise SystemExit(f"error: a view matches the query '{name}'")
    overhead = calls_ms(plain)
    # The first half warms the JVM up.
    plain_ms, precast_ms = (statistics.median(side[rounds:]) - overhead for side in times)
    return Measurement(name, plain_ms, precast_ms, precast_ms / plain_ms, first_ms)


def run(jar: Path, folder: Path, views: int, rounds: int) -> list[Measurement]:
    plain = start_spark(folder, jar=jar, conf={"spark.sql.extensions": "", "spark.sql.shuffle.partitions": "1"})
    for table, columns in TABLES.items():
        rows = plain.sql(f"SELECT {columns} FROM range(0, 2000, 1, 1)")
        rows.write.mode("ignore").parquet(str(folder / "tables" / table))
    precast = session_with_precast(plain, folder / "store")
    for spark in (plain, precast):
        register_tables(spark, folder / "tables", DATABASE)
    wanted = [{"id": f"mv_{n}", "sql": sql} for n, sql in enumerate(itertools.islice(definitions(), views))]
    publish(folder / "store", wanted, budget_bytes=1 << 30)
    live = sum(row.action in ("built", "kept") for row in precast.sql("SYNC MATERIALIZED VIEWS").collect())
    if live != views:
        raise SystemExit(f"error: only {live} of {views} views were built")
    return [measure(name, plain, precast, rounds) for name in QUERIES]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.planning", description=__doc__)
    parser.add_argument("--jar", type=Path, required=True, help="the jar for this PySpark's version")
    parser.add_argument("--views", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=300, help="timed plannings of each query on each side")
    parser.add_argument("--work", type=Path, help="a folder that keeps the views for the next run")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.work or Path(temporary)).resolve()
        results = run(options.jar.resolve(), folder, options.views, options.rounds)
    if options.json:
        print(json.dumps({"views": options.views, "queries": [asdict(result) for result in results]}))
        return
    print(f"{'query':32}{'plain ms':>10}{'Precast ms':>12}{'ratio':>8}{'first ms':>10}")
    for r in results:
        print(f"{r.query:32}{r.plain_ms:10.2f}{r.precast_ms:12.2f}{r.ratio:8.3f}{r.first_ms:10.0f}")


if __name__ == "__main__":
    main()
