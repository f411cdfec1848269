"""The whole loop on the sample shop, with a local folder as the store. `make demo` runs it."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import compare
from bench.spark import flush_events, register_tables, run_statement, start_spark
from bench.store import live_views
from examples import shop

HISTORY_DAYS = 3
UNSEEN_DAY = 5


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def demo(precast: Path, jar: Path, folder: Path, sales_rows: int) -> bool:
    """Returns whether views were used and every result was the same with them."""
    store, events = folder / "store", folder / "events"
    spark = start_spark(folder, jar=jar, events=events, conf={"spark.precast.store": str(store)})
    step(f"Making a shop with {sales_rows:,} sales")
    shop.write_tables(spark, folder / "data", sales_rows)
    register_tables(spark, folder / "data", shop.DATABASE)

    step(f"Running its {len(shop.REPORTS)} reports for {HISTORY_DAYS} days, with other literals each day")
    for day in range(HISTORY_DAYS):
        for name, sql in shop.reports(day).items():
            run_statement(spark, name, sql, rewrite=False)
    flush_events(spark)

    step("precast recommend EVENT_LOGS --budget 10% --publish STORE")
    command = [str(precast), "recommend", str(events), "--budget", "10%", "--publish", str(store)]
    advice = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    print(advice.stdout.splitlines()[-1])

    step("SYNC MATERIALIZED VIEWS")
    for row in spark.sql("SYNC MATERIALIZED VIEWS").collect():
        size = "" if row["bytes"] is None else f"{row['rows']:>9,} rows {row['bytes']:>11,} bytes"
        print(f"{row['view']:<34}{row['action']:<12}{size}  {row['reason'] or ''}".rstrip())

    step("A new day's reports, unchanged, without and with the views (the faster of two runs)")
    views = [view["id"] for view in live_views(store)]
    print(f"{'report':<20}{'before':>9}{'after':>9}{'speed-up':>10}  {'rows':<10}views read")
    before_total = after_total = 0.0
    all_equal, any_used = True, False
    for name, sql in shop.reports(UNSEEN_DAY).items():
        pairs = [[run_statement(spark, name, sql, rewrite=on) for on in (False, True)] for _ in range(2)]
        before, after = (min(runs, key=lambda run: run.seconds) for runs in zip(*pairs, strict=True))
        verdict = compare.judge(spark, sql, before.result, after.result)
        used = after.views_read(views)
        print(line(name, before.seconds, after.seconds) + f"  {verdict:<10}{', '.join(used) or '-'}", flush=True)
        before_total += before.seconds
        after_total += after.seconds
        all_equal &= verdict != compare.DIFFERENT
        any_used |= bool(used)
    print(line("all", before_total, after_total))
    spark.stop()
    return all_equal and any_used


def line(name: str, before: float, after: float) -> str:
    return f"{name:<20}{before:>7.2f} s{after:>7.2f} s{before / after:>9.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precast", type=Path, required=True, help="the precast binary")
    parser.add_argument("--jar", type=Path, required=True, help="the extension for this PySpark's version")
    parser.add_argument("--sales-rows", type=int, default=shop.SALES_ROWS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="precast-demo-") as folder:
        if not demo(args.precast.resolve(), args.jar.resolve(), Path(folder).resolve(), args.sales_rows):
            sys.exit("error: a result differed, or no report read a view")


if __name__ == "__main__":
    main()
