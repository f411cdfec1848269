"""Sets a backtest against Spark, on a lake table with a MERGE every hour and dimensions that are reloaded every night.

Each report runs once an hour, plainly and then with views. The advisor and the backtest see only the plain runs.
"""

import argparse
import json
import re
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bench import lakes
from bench.command import precast
from bench.compare import DIFFERENT, judge
from bench.spark import flush_events, run_statement
from bench.store import live_views
from bench.timeline import Timeline, predicted, shares
from examples import shop

START = datetime(2025, 3, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
# Within the hour. The reports take turns to come before SYNC.
MERGE, RELOAD, EARLY, SYNC, LATE = (timedelta(minutes=minutes) for minutes in (1, 5, 15, 30, 45))
RELOAD_HOUR = 2
PLAIN = ("loads", "plain queries")

FILES = 50
DIMENSIONS = ("calendar", "stores", "products", "customers")
# The others read facts that no MERGE touches.
REPORTS = [name for name, sql in shop.REPORTS.items() if not re.search(r"\b(returns|stock)\b", sql)]


def sales(ids: str, rows: int, version: int) -> str:
    """The shop's sales in the order of their days. Each version of an order has another amount."""
    drawn = shop.table_queries(1)["sales"].replace("range(0, 1, 1, 2)", ids).replace("'amount'", f"'amount {version}'")
    day = f"CAST(least(order_id * {shop.DAYS} DIV {rows}, {shop.DAYS - 1}) AS INT) AS day_id"
    return f"SELECT order_id, {day}, store_id, product_id, customer_id, channel, quantity, amount FROM ({drawn})"


def dimension(name: str, night: int) -> str:
    """Each night one more product changes its brand, and 20 more customers their segment."""
    columns = {
        "products": f"product_id, name, category, if(product_id < {night}, 'brand 0', brand) AS brand",
        "customers": f"customer_id, if(customer_id < {20 * night}, 'family', segment) AS segment, country",
    }
    return f"SELECT {columns.get(name, '*')}, {night} AS loaded FROM ({shop.table_queries(1)[name]})"


class Week:
    def __init__(self, options: argparse.Namespace, reports: list[str]) -> None:
        self.timeline = Timeline(options.work / "events")
        self.spark = lakes.start_lake(options, options.work, self.timeline.events)
        self.tables = {name: lakes.table_name(options.lake, name) for name in ("sales", *DIMENSIONS)}
        self.rows, self.reports, self.store = options.rows, reports, options.work / "store"
        self.served: Counter[str] = Counter()
        self.methods: Counter[str] = Counter()
        contents = {name: dimension(name, 0) for name in DIMENSIONS}
        contents["sales"] = sales(f"range(0, {self.rows}, 1, {FILES})", self.rows, 0)
        for name, query in contents.items():
            self.spark.sql(f"CREATE TABLE {self.tables[name]} USING {options.lake} AS {query}")

    def run_hour(self, hour: int, *, with_views: bool) -> None:
        start = START + hour * HOUR
        with self.timeline.step("loads", start + MERGE):
            self.merge(hour)
        if start.hour == RELOAD_HOUR:
            with self.timeline.step("loads", start + RELOAD):
                for name in DIMENSIONS:
                    self.spark.sql(f"INSERT OVERWRITE {self.tables[name]} {dimension(name, 1 + hour // 24)}")
        for turn, minute in enumerate((EARLY, LATE)):
            for name in self.reports[(hour + turn) % 2 :: 2]:
                self.report(name, hour, minute, with_views=with_views)
            if with_views and minute == EARLY:
                self.sync("refreshes", start + SYNC)

    def merge(self, hour: int) -> None:
        """Adds an hour's orders. Of those of the last week it corrects one in 100, or cancels it."""
        hourly = max(1, self.rows // (24 * shop.DAYS))
        first_new = self.rows + hour * hourly
        oldest = first_new - 7 * 24 * hourly
        ids = f"(TABLE recent UNION ALL SELECT id FROM range({first_new}, {first_new + hourly}, 1, 1))"
        recent = f"recent AS (SELECT id FROM range({oldest + hour % 100}, {first_new}, 100, 1))"
        self.spark.sql(
            f"MERGE INTO {self.tables['sales']} old USING (WITH {recent} {sales(ids, self.rows, 1 + hour)}) new "
            f"ON old.order_id = new.order_id AND old.order_id >= {oldest} "
            "WHEN MATCHED AND new.amount < 20 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def report(self, name: str, hour: int, minute: timedelta, *, with_views: bool) -> None:
        sql = re.sub(
            r"(?<=FROM |JOIN )\w+", lambda found: self.tables.get(found[0], found[0]), shop.reports(hour)[name]
        )
        at = START + hour * HOUR + minute
        with self.timeline.step("plain queries", at):
            plain = run_statement(self.spark, name, sql, rewrite=False)
        if with_views:
            kind = "queries before SYNC" if minute < SYNC else "queries after SYNC"
            with self.timeline.step(kind, at):
                run = run_statement(self.spark, name, sql, rewrite=True)
            is_served = run.views_read(view["id"] for view in live_views(self.store))
            self.served[f"{kind}, {'with' if is_served else 'without'} a view"] += 1
            if judge(self.spark, sql, plain.result, run.result) == DIFFERENT:
                raise SystemExit(f"error: with views, {name} gave another result at {at}")

    def sync(self, kind: str, at: datetime) -> None:
        with self.timeline.step(kind, at):
            steps = self.spark.sql("SYNC MATERIALIZED VIEWS").collect()
        refreshed = {step["view"] for step in steps if step["action"] == "refreshed"}
        self.methods.update(view["refresh"]["method"] for view in live_views(self.store) if view["id"] in refreshed)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.week", description=__doc__)
    lakes.add_arguments(parser)
    parser.add_argument("work", type=lambda text: Path(text).resolve(), help="a new folder")
    parser.add_argument("--precast", default="dist/precast")
    parser.add_argument("--rows", type=int, default=3 * shop.SALES_ROWS)
    parser.add_argument("--warm-up", type=int, default=24, help="hours that the views are chosen from")
    parser.add_argument("--hours", type=int, default=7 * 24, help="hours that are scored")
    options = parser.parse_args()
    if options.work.exists():
        parser.error(f"{options.work} exists")

    week, history = Week(options, REPORTS), options.work / "history"
    for hour in range(options.warm_up):
        week.run_hour(hour, with_views=False)
    flush_events(week.spark)
    week.timeline.write_history(history, PLAIN)
    precast(options.precast, "recommend", history, "--publish", week.store)
    chosen_at = START + options.warm_up * HOUR
    week.sync("builds", chosen_at)
    for hour in range(options.warm_up, options.warm_up + options.hours):
        week.run_hour(hour, with_views=True)
        print(f"hour {hour}: {dict(week.methods)}", file=sys.stderr)
    week.spark.stop()

    week.timeline.write_history(history, PLAIN)
    # The backtest's hourly SYNCs count from its start, so it starts at the half hour before.
    warm_up = int((chosen_at - HOUR + SYNC - START - MERGE).total_seconds())
    steps = ("--warm-up", f"{warm_up}s", "--step", f"{options.hours + 1}h", "--no-sweep")
    backtest = json.loads(precast(options.precast, "backtest", history, *steps))
    spent = week.timeline.task_ms(chosen_at)
    saving_ms = spent["plain queries"] - spent["queries before SYNC"] - spent["queries after SYNC"]
    result = predicted(backtest) | {
        "measured": shares(sum(spent[kind] for kind in PLAIN), saving_ms, spent["refreshes"], spent["builds"]),
        "measured_ms": spent,
        "queries": week.served,
        "refreshes": week.methods,
        "views": [view["id"] for view in live_views(week.store)],
        "backtest_views": [view["id"] for view in backtest["policies"][0]["views"]],
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
