"""A sample shop: its tables, and the reports that its analysts run again and again.

Every value is a hash of the row's number, so the data is the same wherever it is made.

    python -m examples.shop FOLDER   writes the tables to FOLDER/data and two streams of reports
"""

import argparse
import random
from pathlib import Path

from pyspark.sql import SparkSession

from bench.spark import start_spark

DATABASE = "shop"
SALES_ROWS = 8_000_000

DAYS, STORES, PRODUCTS, CUSTOMERS = 1096, 24, 800, 50_000
YEARS = (2022, 2023, 2024)
CATEGORIES = ("books", "garden", "grocery", "kitchen", "music", "sports", "tools", "toys")
REGIONS = ("east", "north", "south", "west")
SEGMENTS = ("business", "family", "senior", "student")
COUNTRIES = ("AT", "BE", "DE", "DK", "FR", "NL")
CHANNELS = ("app", "store", "web")
REASONS = ("damaged", "late", "unwanted", "wrong size")


def _draw(salt: str, below: int) -> str:
    return f"pmod(hash(id, '{salt}'), {below})"


def _pick(salt: str, values: tuple[str, ...]) -> str:
    return f"elt(1 + {_draw(salt, len(values))}, {', '.join(map(repr, values))})"


def table_queries(sales_rows: int) -> dict[str, str]:
    """The query that makes each table."""
    weeks = max(1, min(DAYS // 7, sales_rows // (STORES * PRODUCTS)))
    return {
        "calendar": f"""
            SELECT CAST(id AS INT) AS day_id, day, year(day) AS year, month(day) AS month,
                   date_format(day, 'E') AS weekday
            FROM (SELECT id, date_add(DATE '{YEARS[0]}-01-01', CAST(id AS INT)) AS day
                  FROM range(0, {DAYS}, 1, 1))""",
        "stores": f"""
            SELECT CAST(id AS INT) AS store_id, concat('city ', id) AS city,
                   {_pick("region", REGIONS)} AS region
            FROM range(0, {STORES}, 1, 1)""",
        "products": f"""
            SELECT CAST(id AS INT) AS product_id, concat('product ', id) AS name,
                   {_pick("category", CATEGORIES)} AS category, concat('brand ', {_draw("brand", 40)}) AS brand
            FROM range(0, {PRODUCTS}, 1, 1)""",
        "customers": f"""
            SELECT CAST(id AS INT) AS customer_id, {_pick("segment", SEGMENTS)} AS segment,
                   {_pick("country", COUNTRIES)} AS country
            FROM range(0, {CUSTOMERS}, 1, 1)""",
        "sales": f"""
            SELECT id AS order_id, {_draw("day", DAYS)} AS day_id, {_draw("store", STORES)} AS store_id,
                   {_draw("product", PRODUCTS)} AS product_id, {_draw("customer", CUSTOMERS)} AS customer_id,
                   {_pick("channel", CHANNELS)} AS channel, 1 + {_draw("quantity", 6)} AS quantity,
                   CAST((100 + {_draw("amount", 20_000)}) * 0.01 AS DECIMAL(7, 2)) AS amount
            FROM range(0, {sales_rows}, 1, 2)""",
        "returns": f"""
            SELECT id AS order_id, {_pick("reason", REASONS)} AS reason,
                   CAST((100 + {_draw("amount", 20_000)}) * 0.009 AS DECIMAL(7, 2)) AS refund
            FROM range(0, {sales_rows}, 1, 2) WHERE {_draw("returned", 20)} = 0""",
        "stock": f"""
            SELECT CAST(id DIV {STORES * PRODUCTS} * 7 AS INT) AS day_id,
                   CAST(id DIV {PRODUCTS} % {STORES} AS INT) AS store_id,
                   CAST(id % {PRODUCTS} AS INT) AS product_id, {_draw("on hand", 500)} AS on_hand
            FROM range(0, {weeks * STORES * PRODUCTS}, 1, 2)""",
    }


REPORTS = {
    "top_brands": """
        SELECT p.brand, sum(s.amount) AS revenue
        FROM sales s JOIN products p ON s.product_id = p.product_id JOIN calendar d ON s.day_id = d.day_id
        WHERE p.category = '{category}' AND d.year = {year} AND d.month = {month}
        GROUP BY p.brand ORDER BY revenue DESC, p.brand LIMIT 10""",
    "category_trend": """
        SELECT d.year, d.month, sum(s.amount) AS revenue, sum(s.quantity) AS units
        FROM sales s JOIN products p ON s.product_id = p.product_id JOIN calendar d ON s.day_id = d.day_id
        WHERE p.category = '{category}'
        GROUP BY d.year, d.month ORDER BY d.year, d.month""",
    "store_league": """
        SELECT t.city, count(*) AS orders, avg(s.amount) AS average_order
        FROM sales s JOIN stores t ON s.store_id = t.store_id JOIN calendar d ON s.day_id = d.day_id
        WHERE t.region = '{region}' AND d.year = {year}
        GROUP BY t.city ORDER BY orders DESC, t.city""",
    "channel_by_weekday": """
        SELECT d.weekday, s.channel, sum(s.amount) AS revenue
        FROM sales s JOIN calendar d ON s.day_id = d.day_id
        WHERE d.year = {year} AND d.month BETWEEN {month} AND {month} + 2
        GROUP BY d.weekday, s.channel ORDER BY d.weekday, s.channel""",
    "segment_spend": """
        SELECT c.country, sum(s.amount) AS revenue, count(*) AS orders
        FROM sales s JOIN customers c ON s.customer_id = c.customer_id
        WHERE c.segment = '{segment}' AND s.channel = '{channel}'
        GROUP BY c.country ORDER BY c.country""",
    "best_customers": """
        SELECT s.customer_id, sum(s.amount) AS spent
        FROM sales s JOIN customers c ON s.customer_id = c.customer_id
        WHERE c.country = '{country}'
        GROUP BY s.customer_id ORDER BY spent DESC, s.customer_id LIMIT 20""",
    "return_reasons": """
        SELECT r.reason, count(*) AS returned, sum(r.refund) AS refunded
        FROM returns r JOIN sales s ON r.order_id = s.order_id JOIN products p ON s.product_id = p.product_id
        WHERE p.category = '{category}' AND s.channel = '{channel}'
        GROUP BY r.reason ORDER BY r.reason""",
    "stock_levels": """
        SELECT p.category, avg(k.on_hand) AS average_stock, min(k.on_hand) AS lowest
        FROM stock k JOIN products p ON k.product_id = p.product_id JOIN calendar d ON k.day_id = d.day_id
        WHERE d.year = {year} AND d.month >= {month}
        GROUP BY p.category ORDER BY p.category""",
    "yearly_growth": """
        WITH yearly AS (
            SELECT t.city, t.region, d.year, sum(s.amount) AS revenue
            FROM sales s JOIN stores t ON s.store_id = t.store_id JOIN calendar d ON s.day_id = d.day_id
            GROUP BY t.city, t.region, d.year)
        SELECT now.city, round(now.revenue / before.revenue, 4) AS growth
        FROM yearly now JOIN yearly before ON now.city = before.city
        WHERE now.region = '{region}' AND now.year = {later_year} AND before.year = {later_year} - 1
        ORDER BY growth DESC, now.city""",
}


def reports(day: int) -> dict[str, str]:
    """Every report, with literals that differ from those of the day before."""
    choices: dict[str, tuple[object, ...]] = {
        "category": CATEGORIES,
        "channel": CHANNELS,
        "country": COUNTRIES,
        "later_year": YEARS[1:],
        "month": tuple(range(1, 11)),
        "region": REGIONS,
        "segment": SEGMENTS,
        "year": YEARS,
    }
    statements = {}
    for name, template in REPORTS.items():
        start = int(random.Random(name).random() * 1000)
        literals = {key: values[(start + day) % len(values)] for key, values in choices.items()}
        statements[name] = "\n".join(line[8:] for line in template.format(**literals).splitlines()[1:])
    return statements


def write_tables(spark: SparkSession, folder: Path, sales_rows: int = SALES_ROWS) -> None:
    for name, query in table_queries(sales_rows).items():
        spark.sql(query).write.mode("overwrite").parquet(str(folder / name))


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes the shop's tables and streams of its reports.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sales-rows", type=int, default=SALES_ROWS)
    args = parser.parse_args()
    folder = args.folder.resolve()
    spark = start_spark(folder)
    write_tables(spark, folder / "data", args.sales_rows)
    spark.stop()
    for name, day in (("seen", 0), ("unseen", 5)):
        stream = "".join(f"-- name: {report}\n{sql};\n\n" for report, sql in reports(day).items())
        (folder / f"{name}.sql").write_text(stream, encoding="utf-8")


if __name__ == "__main__":
    main()
