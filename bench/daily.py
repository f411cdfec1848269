"""Sets a backtest against Spark, on a table that is loaded every day and the dashboards that read it.

The days run back to back, and the plain log's times are then moved to the days and hours that they stand for.
"""

import argparse
import json
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pyspark.sql import SparkSession

from bench.command import precast
from bench.compare import DIFFERENT, Result, judge
from bench.spark import register_tables, run_statement, start_spark
from bench.store import live_views
from bench.timeline import Timeline, predicted, shares
from examples import shop

FIRST_DAY = datetime(2025, 3, 1, tzinfo=UTC)
# The first round of dashboards comes between the load and its SYNC.
LOAD, SYNC = timedelta(hours=1), timedelta(hours=1, minutes=30)
ROUNDS = (timedelta(hours=1, minutes=10), timedelta(hours=9), timedelta(hours=14))
# A whole number of hours before SYNC, so that the backtest's hourly SYNCs fall on it.
CHOICE = timedelta(minutes=30)

DASHBOARDS = {
    "week_by_city": """
        SELECT t.city, count(*) AS orders, sum(s.amount) AS revenue
        FROM sales s JOIN stores t ON s.store_id = t.store_id
        WHERE s.day >= DATE '{week}' AND s.channel = '{channel}' GROUP BY t.city ORDER BY t.city""",
    "week_by_brand": """
        SELECT p.brand, sum(s.amount) AS revenue, sum(s.quantity) AS units
        FROM sales s JOIN products p ON s.product_id = p.product_id
        WHERE s.day >= DATE '{week}' AND p.category = '{category}' GROUP BY p.brand ORDER BY p.brand""",
    "all_by_category": """
        SELECT p.category, sum(s.amount) AS revenue, max(s.amount) AS largest
        FROM sales s JOIN products p ON s.product_id = p.product_id
        WHERE s.channel = '{channel}' GROUP BY p.category ORDER BY p.category""",
    "all_by_day": """
        SELECT s.day, count(*) AS orders, sum(s.amount) AS revenue
        FROM sales s JOIN stores t ON s.store_id = t.store_id
        WHERE t.region = '{region}' GROUP BY s.day ORDER BY s.day""",
}


def date_of(day: int) -> str:
    return (FIRST_DAY + timedelta(days=day)).date().isoformat()


def sales(days: range, rows_a_day: int) -> str:
    """The shop's sales, with a file for each day."""
    first, last = days.start * rows_a_day, days.stop * rows_a_day
    rows = shop.table_queries(1)["sales"].replace("range(0, 1, 1, 2)", f"range({first}, {last}, 1, {len(days)})")
    day = f"date_add(DATE '{date_of(0)}', CAST(floor(order_id / {rows_a_day}) AS INT)) AS day"
    return f"SELECT order_id, store_id, product_id, customer_id, channel, quantity, amount, {day} FROM ({rows})"


@dataclass
class Session:
    spark: SparkSession
    timeline: Timeline
    results: dict[tuple[datetime, str], Result] = field(default_factory=dict)
    plans: list[str] = field(default_factory=list)

    def sync(self, kind: str, stands_for: datetime) -> None:
        with self.timeline.step(kind, stands_for):
            self.spark.sql("SYNC MATERIALIZED VIEWS").collect()

    def run_day(self, day: int, rows_a_day: int, plain: "Session | None") -> None:
        """With `plain` it uses views, and checks each result against that session's."""
        midnight = FIRST_DAY + timedelta(days=day)
        with self.timeline.step("loads", midnight + LOAD):
            self.spark.sql(f"INSERT INTO sales {sales(range(day, day + 1), rows_a_day)}")
        for number, hour in enumerate(ROUNDS):
            turn = day * len(ROUNDS) + number
            choices = {"channel": shop.CHANNELS, "category": shop.CATEGORIES, "region": shop.REGIONS}
            values = {name: among[turn % len(among)] for name, among in choices.items()}
            for name, template in DASHBOARDS.items():
                sql = template.format(week=date_of(day - 6), **values)
                with self.timeline.step(
                    "queries before SYNC" if hour < SYNC else "queries after SYNC", midnight + hour
                ):
                    run = run_statement(self.spark, name, sql, rewrite=plain is not None)
                self.results[midnight + hour, name] = run.result
                self.plans.append(run.plan)
                if plain and judge(self.spark, sql, plain.results[midnight + hour, name], run.result) == DIFFERENT:
                    raise SystemExit(f"error: with views, {name} gave another result on {date_of(day)}")
            if plain and number == 0:
                self.sync("refreshes", midnight + SYNC)


def run_plain(args: argparse.Namespace) -> Session:
    data, events = args.work / "data", args.work / "plain"
    # The JVM outlives this session, and the next one needs the jar.
    spark = start_spark(args.work, events=events, conf={"spark.driver.extraClassPath": str(args.jar)})
    for name in ("stores", "products"):
        spark.sql(shop.table_queries(1)[name]).write.parquet(str(data / name))
    spark.sql(sales(range(-args.old_days, 0), args.rows)).write.partitionBy("day").parquet(str(data / "sales"))
    register_tables(spark, data, shop.DATABASE)
    session = Session(spark, Timeline(events))
    for day in range(args.warm_up + args.days):
        session.run_day(day, args.rows, None)
    spark.stop()
    return session


def run_with_views(args: argparse.Namespace, plain: Session, chosen_at: datetime) -> Session:
    data, events, days = args.work / "data", args.work / "with-views", range(args.warm_up, args.warm_up + args.days)
    for day in days:
        shutil.rmtree(data / "sales" / f"day={date_of(day)}")
    spark = start_spark(args.work, jar=args.jar, events=events, conf={"spark.precast.store": str(args.work / "store")})
    register_tables(spark, data, shop.DATABASE)
    session = Session(spark, Timeline(events))
    session.sync("builds", chosen_at)
    for day in days:
        session.run_day(day, args.rows, plain)
    spark.stop()
    return session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=lambda text: Path(text).resolve(), help="a new folder")
    parser.add_argument("--precast", default="dist/precast")
    parser.add_argument("--jar", type=lambda text: Path(text).resolve(), default="dist/precast-spark-3.5.jar")
    parser.add_argument("--rows", type=int, default=400_000, help="of each day")
    parser.add_argument("--old-days", type=int, default=24, help="in the table before the first load")
    parser.add_argument("--warm-up", type=int, default=3, help="days that the views are chosen from")
    parser.add_argument("--days", type=int, default=5, help="days that are scored")
    args = parser.parse_args()
    if args.work.exists():
        parser.error(f"{args.work} exists")

    plain, history, store = run_plain(args), args.work / "history", args.work / "store"
    plain.timeline.write_history(history, {step.kind for step in plain.timeline.steps})
    chosen_at = FIRST_DAY + timedelta(days=args.warm_up) + CHOICE
    warm_up = int((chosen_at - FIRST_DAY - ROUNDS[0]).total_seconds())
    options = ("--warm-up", f"{warm_up}s", "--step", f"{args.days}d", "--no-sweep")
    backtest = json.loads(precast(args.precast, "backtest", history, *options))
    precast(args.precast, "recommend", history, "--until", f"{chosen_at:%Y-%m-%dT%H:%M:%SZ}", "--publish", store)
    viewed = run_with_views(args, plain, chosen_at)

    before, after = (session.timeline.task_ms(chosen_at) for session in (plain, viewed))
    # A load takes the same work on both sides, so its difference is noise.
    saving_ms = sum(before[kind] - after[kind] for kind in before if kind != "loads")
    views = live_views(store)
    result = predicted(backtest) | {
        "measured": shares(before.total(), saving_ms, after["refreshes"], after["builds"]),
        "plain_ms": before,
        "with_views_ms": after,
        "queries": len(viewed.plans),
        "read_a_view": sum(any(view["id"] in plan for view in views) for plan in viewed.plans),
        "last_refreshes": {view["id"]: view.get("refresh") for view in views},
        "same_views": {view["id"] for view in backtest["policies"][0]["views"]} == {view["id"] for view in views},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
