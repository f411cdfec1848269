"""A local Spark with Precast and a table format."""

import argparse
from pathlib import Path

from pyspark.sql import SparkSession

from bench.spark import start_spark


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lake", choices=["delta", "iceberg"])
    parser.add_argument("--jar", type=Path, required=True, help="the jar for this PySpark's version")
    parser.add_argument("--lake-jars", required=True, help="the class path of that table format")


def start_lake(options: argparse.Namespace, folder: Path, events: Path | None = None) -> SparkSession:
    jar = options.jar.resolve()
    conf = {
        "spark.driver.memory": "4g",
        "spark.driver.extraClassPath": f"{jar}:{options.lake_jars}",
        # As a server that runs the same statements all day would set it. The default keeps 100 classes.
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.precast.store": str(folder / "store"),
    }
    return start_spark(folder, jar=jar, events=events, conf=conf | _settings(options.lake, folder))


def table_name(lake: str, table: str) -> str:
    return table if lake == "delta" else f"lake.shop.{table}"


def _settings(lake: str, folder: Path) -> dict[str, str]:
    if lake == "delta":
        return {
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,io.precast.PrecastExtensions",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            # Delta's default of 50 is meant for a cluster.
            "spark.databricks.delta.snapshotPartitions": "2",
        }
    return {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,"
        "io.precast.PrecastExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.warehouse": str(folder / "lake"),
    }
