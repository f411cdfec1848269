"""Records `testdata/daily.zstd` from stock Spark: tables that change, and the queries that read them.

The days run back to back, and the log's times are then moved to the days and hours that they stand for.

$(scripts/pyspark-env 3.5) -m tests.daily_log     (needs the zstd command)
"""

import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

from bench.daily import DASHBOARDS, FIRST_DAY, date_of, sales
from bench.spark import register_tables, start_spark
from bench.timeline import Timeline
from examples import shop
from examples.record import without_this_machine

DAYS, OLD_DAYS, ROWS = 8, 20, 300_000
LOG = Path(__file__).parents[1] / "testdata" / "daily.zstd"
SCORES = f"SELECT CAST(id % 24 AS INT) AS store_id, pmod(hash(id), 100) AS score FROM range(0, {5 * ROWS}, 1, 2)"


def schedule(day):
    def dashboard(name, turn):
        return name, DASHBOARDS[name].format(week=date_of(day - 6), channel=shop.CHANNELS[(day + turn) % 3])

    totals = f"SELECT store_id, sum(amount) FROM sales WHERE day = DATE '{date_of(day)}' GROUP BY store_id"
    return {
        1: ("load", f"INSERT INTO sales {sales(range(day, day + 1), ROWS)}"),
        3: ("daily_totals", totals),
        6: ("rescore", f"INSERT OVERWRITE scores {SCORES}"),
        9: dashboard("week_by_city", 0),
        10: dashboard("all_by_category", 0),
        13: ("mean_score", "SELECT store_id, avg(score) FROM scores GROUP BY store_id"),
        14: dashboard("week_by_city", 1),
        18: ("rescore", f"INSERT OVERWRITE scores {SCORES}"),
    }


def record(folder):
    spark, data = start_spark(folder), folder / "data"
    for name, sql in {"stores": None, "products": None, "scores": SCORES}.items():
        spark.sql(sql or shop.table_queries(1)[name]).write.parquet(str(data / name))
    spark.sql(sales(range(-OLD_DAYS, 0), ROWS)).write.partitionBy("day").parquet(str(data / "sales"))
    spark.stop()

    spark, timeline = start_spark(folder, events=folder / "events"), Timeline(folder / "events")
    register_tables(spark, data, shop.DATABASE)
    for day in range(DAYS):
        for hour, (name, sql) in schedule(day).items():
            spark.sparkContext.setJobDescription(name)
            with timeline.step(name, FIRST_DAY + timedelta(days=day, hours=hour)):
                spark.sql(sql).collect()
    spark.stop()
    timeline.write_history(folder / "history", {step.kind for step in timeline.steps})


def save(record, log):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        record(folder)
        with (folder / "history").open(encoding="utf-8") as lines:
            text = "".join(without_this_machine(line, folder) for line in lines)
    assert folder.name not in text
    assert str(Path.home()) not in text
    subprocess.run(["zstd", "-19", "--quiet", "--force", "-o", str(log)], input=text.encode(), check=True)


if __name__ == "__main__":
    save(record, LOG)
