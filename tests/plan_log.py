"""Runs queries under several plan settings, for their event log. Run it with each PySpark."""

import sys
from pathlib import Path

from bench.spark import start_spark

QUERIES = {
    "star": """SELECT i.brand, t.region, sum(s.price) AS revenue, avg(s.price) AS mean, count(*) AS n
        FROM sales s JOIN items i ON s.item_id = i.item_id JOIN stores t ON s.store_id = t.store_id
        WHERE s.channel IN ('web', 'phone') AND s.day >= DATE '2024-02-01' GROUP BY i.brand, t.region""",
    "left": "SELECT s.id, r.reason FROM sales s LEFT JOIN returns r ON s.id = r.sale_id WHERE s.qty > 5",
    "right": "SELECT s.id, r.reason FROM returns r RIGHT JOIN sales s ON s.id = r.sale_id",
    "full": "SELECT s.id, r.reason FROM sales s FULL JOIN returns r ON s.id = r.sale_id",
    "null_safe": "SELECT s.id, i.brand FROM sales s JOIN items i ON s.item_id <=> i.item_id",
    "semi": "SELECT id FROM sales WHERE item_id IN (SELECT item_id FROM items WHERE brand = 'b1')",
    "anti": "SELECT id FROM sales s WHERE NOT EXISTS (SELECT 1 FROM returns r WHERE r.sale_id = s.id)",
    "scalar": "SELECT id FROM sales WHERE qty > (SELECT max(qty) AS most FROM returns)",
    "distinct": "SELECT store_id, count(DISTINCT cust_id) AS buyers, sum(qty) AS units FROM sales GROUP BY store_id",
    "rollup": "SELECT store_id, channel, sum(qty) AS units FROM sales GROUP BY ROLLUP (store_id, channel)",
    "union": """SELECT k, sum(q) AS units
        FROM (SELECT id AS k, qty AS q FROM sales UNION ALL SELECT sale_id, qty FROM returns) GROUP BY k""",
    "window": "SELECT id, rank() OVER (PARTITION BY store_id ORDER BY qty DESC) AS place FROM sales",
    "reused": """WITH units AS (SELECT cust_id, sum(qty) AS q FROM sales GROUP BY cust_id)
        SELECT a.cust_id, b.cust_id AS other FROM units a JOIN units b ON a.q = b.q""",
}
PLANS = {
    "stock": {},
    "shuffled": {"spark.sql.autoBroadcastJoinThreshold": "-1", "spark.sql.adaptive.enabled": "false"},
    "extended": {"spark.sql.ui.explainMode": "extended"},
    "listener": {"spark.precast.listener.enabled": "true"},
}


def main(folder, jar):
    conf = {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.precast.listener.enabled": "false",
    }
    spark = start_spark(folder, jar=jar, events=folder / "events", conf=conf)
    schema = Path(__file__).resolve().parents[1] / "testdata" / "rewrite-cases" / "schema.sql"
    for statement in filter(str.strip, schema.read_text().split(";")):
        spark.sql(statement)
    for plan, settings in PLANS.items():
        session = spark.newSession()
        for key, value in settings.items():
            session.conf.set(key, value)
        for name, sql in QUERIES.items():
            spark.sparkContext.setJobDescription(f"{name} {plan}")
            session.sql(sql).collect()
    spark.stop()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
