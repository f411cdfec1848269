"""What a MERGE into 2% of a lake table's files costs: refresh against a rebuild, and queries before the refresh."""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from pyspark.sql import SparkSession

from bench import lakes
from bench.append import time_statement
from bench.spark import run_statement

FILES = 100
TOUCHED_FILES = 2
VIEWS = {
    "by_day": "SELECT day, category, store_id, sum(qty) AS qty, sum(paid) AS paid, count(*) AS n "
    "FROM {sales} JOIN items USING (item_id) GROUP BY day, category, store_id",
    "by_item": "SELECT item_id, channel, sum(paid) AS paid, max(qty) AS most FROM {sales} GROUP BY item_id, channel",
}
QUERIES = (
    "SELECT category, sum(paid) FROM {sales} JOIN items USING (item_id) GROUP BY category",
    "SELECT day, sum(qty), count(*) FROM {sales} JOIN items USING (item_id) WHERE store_id < 9 GROUP BY day",
    "SELECT channel, sum(paid) FROM {sales} GROUP BY channel",
)


def sales_rows(ids: str, rows_per_file: int, seed: int) -> str:
    return (
        "SELECT id, pmod(hash(id), 20000) item_id, pmod(hash(id, 1), 50) store_id, pmod(hash(id, 2), 3) channel, "
        f"pmod(hash(id, 3, {seed}), 20) qty, cast(pmod(hash(id, 4, {seed}), 99999) / 100 AS decimal(7, 2)) paid, "
        f"int(id div {rows_per_file}) day FROM {ids}"
    )


def contents(spark: SparkSession, view: str) -> list[str]:
    return sorted(map(str, spark.table(view).collect()))


def ask(spark: SparkSession, sales: str, *, rewrite: bool) -> tuple[float, list[list[str]]]:
    """The time of all the queries, and their rows."""
    runs = [run_statement(spark, "query", query.format(sales=sales), rewrite=rewrite) for query in QUERIES]
    if rewrite and not all(run.views_read(VIEWS) for run in runs):
        raise SystemExit("error: a query read no view")
    return sum(run.seconds for run in runs), [sorted(map(str, run.result["rows"])) for run in runs]


def create_sales(spark: SparkSession, lake: str, files: int, rows_per_file: int) -> str:
    sales, ids = lakes.table_name(lake, "sales"), f"range(0, {files * rows_per_file}, 1, {files})"
    spark.sql(f"CREATE TABLE {sales} USING {lake} AS {sales_rows(ids, rows_per_file, seed=0)}")
    return sales


def merge(spark: SparkSession, sales: str, number: int, rows_per_file: int) -> None:
    first, end = (at * TOUCHED_FILES * rows_per_file for at in (number, number + 1))
    spark.sql(
        f"MERGE INTO {sales} old USING ({sales_rows(f'range({first}, {end}, 100)', rows_per_file, seed=1)}) new "
        f"ON old.id = new.id AND old.id >= {first} AND old.id < {end} "
        "WHEN MATCHED AND new.qty = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET *"
    )


def one_round(spark: SparkSession, sales: str, number: int, rows_per_file: int) -> dict[str, float]:
    merge(spark, sales, number, rows_per_file)
    times = {}
    times["queries plain"], expected = ask(spark, sales, rewrite=False)
    times["queries before refresh"], before = ask(spark, sales, rewrite=True)
    for view in VIEWS:
        times[f"refresh {view}"] = time_statement(spark, f"REFRESH MATERIALIZED VIEW {view}")
        method = spark.sql("SHOW MATERIALIZED VIEWS").where(f"name LIKE '%{view}'").collect()[0]["last_refresh"]
        refreshed = contents(spark, view)
        times[f"rebuild {view}"] = time_statement(spark, f"ALTER MATERIALIZED VIEW {view} REBUILD")
        if method != "signed" or refreshed != contents(spark, view):
            raise SystemExit(f"error: {view} was not refreshed to its rebuilt rows by signed changes ({method})")
    times["queries after refresh"], after = ask(spark, sales, rewrite=True)
    if not expected == before == after:
        raise SystemExit("error: a query gave other rows with a view")
    return times


def run(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    spark, rows_per_file = lakes.start_lake(options, folder), options.rows // FILES
    sales = create_sales(spark, options.lake, FILES, rows_per_file)
    spark.sql("CREATE TABLE items USING parquet AS SELECT int(id) item_id, id % 20 category FROM range(20000)")
    for view, definition in VIEWS.items():
        spark.sql(f"CREATE MATERIALIZED VIEW {view} AS {definition.format(sales=sales)}")
    times = defaultdict(list)
    for number in range(1 + options.rounds):
        for name, seconds in one_round(spark, sales, number, rows_per_file).items():
            times[name].append(seconds)
    # The first round warms the JVM up.
    result = {name: statistics.median(all_times[1:]) for name, all_times in times.items()}
    plain, before, after = (result[f"queries {when}"] for when in ("plain", "before refresh", "after refresh"))
    result["gain kept before refresh"] = (plain - before) / (plain - after)
    return result | {f"refresh share {view}": result[f"refresh {view}"] / result[f"rebuild {view}"] for view in VIEWS}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.merge", description=__doc__)
    lakes.add_arguments(parser)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = run(options, Path(folder))
    print(json.dumps({name: round(value, 3) for name, value in result.items()}, indent=2))


if __name__ == "__main__":
    main()
