"""Sets the size and read time of a store's largest views against copies in Parquet's default encodings."""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

from bench.spark import hadoop_path, quoted, start_spark
from bench.store import live_views

ROW_GROUP_BYTES = 4 << 20


def read_seconds(spark: SparkSession, folders: list[str]) -> float:
    start = time.perf_counter()
    for folder in folders:
        spark.read.parquet(folder).write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start


def size(spark: SparkSession, folder: str) -> int:
    files, pattern = hadoop_path(spark, f"{folder}/*.parquet")
    return sum(file.getLen() for file in files.globStatus(pattern))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.packing", description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--views", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    unpartitioned = (view for view in live_views(args.store) if view["sort_by"] and not view["partition_by"])
    views = sorted(unpartitioned, key=lambda view: -view["bytes"])[: args.views]
    with tempfile.TemporaryDirectory() as work:
        spark = start_spark(Path(work), conf={"spark.driver.memory": "4g"})
        folders = {
            "stored": [view["data"]["location"] for view in views],
            "default": [f"{work}/{view['id']}" for view in views],
        }
        for view, stored, copy in zip(views, *folders.values(), strict=True):
            rows = spark.read.parquet(stored).orderBy(*map(quoted, view["sort_by"]))
            rows.write.option("parquet.block.size", ROW_GROUP_BYTES).parquet(copy, compression="zstd")
        # The first turn warms the JVM up.
        turns = [{side: read_seconds(spark, own) for side, own in folders.items()} for _ in range(1 + args.runs)][1:]
        result = {
            side: {
                "bytes": sum(size(spark, folder) for folder in own),
                "read_seconds": round(statistics.median(turn[side] for turn in turns), 2),
            }
            for side, own in folders.items()
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
