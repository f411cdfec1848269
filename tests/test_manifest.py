"""Published manifests keep to their JSON Schema, and stock Spark accepts all of their SQL."""

import json
import subprocess

import pytest
from conftest import ROOT
from jsonschema import Draft202012Validator

from bench.spark import register_tables
from examples import shop

SHOP_LOGS = ROOT / "examples" / "logs"
SCHEMA = json.loads((ROOT / "docs" / "schemas" / "manifest.schema.json").read_text())


def check_spark_accepts(spark, manifest):
    for view in manifest["views"] + manifest["reserves"] + manifest.get("probes", []):
        frame = spark.sql(view["sql"])
        frame._jdf.queryExecution().executedPlan()
        frame.createOrReplaceTempView(view["id"])
        assert len({name.lower() for name in frame.columns}) == len(frame.columns), view["sql"]
        assert set(view["sort_by"] + view.get("partition_by", [])) <= set(frame.columns), view["sql"]


def test_the_schema_describes_exactly_what_is_published(publish):
    Draft202012Validator.check_schema(SCHEMA)
    validator = Draft202012Validator(SCHEMA)
    manifest = publish(SHOP_LOGS)
    validator.validate(manifest)
    assert manifest.keys() | {"probes"} == SCHEMA["properties"].keys()
    assert manifest["views"][0].keys() | {"rolling", "build_from"} == SCHEMA["$defs"]["view"]["properties"].keys()
    manifest["views"][0]["id"] = "not a table name"
    assert not validator.is_valid(manifest)


def test_the_schema_describes_a_rolling_view(publish):
    manifest = publish(ROOT / "testdata" / "daily.zstd")
    Draft202012Validator(SCHEMA).validate(manifest)
    bound = next(view["rolling"] for view in manifest["views"] if "rolling" in view)
    assert bound.keys() == SCHEMA["$defs"]["view"]["properties"]["rolling"]["properties"].keys()


@pytest.fixture(scope="module")
def shop_tables(spark, tmp_path_factory):
    data = tmp_path_factory.mktemp("shop")
    shop.write_tables(spark, data, sales_rows=2000)
    register_tables(spark, data, shop.DATABASE)


@pytest.mark.parametrize("policy", ["precast", "frequency"])
def test_spark_accepts_the_views_for_the_shop(spark, shop_tables, publish, policy):
    manifest = publish(SHOP_LOGS, policy)
    assert manifest["views"]
    check_spark_accepts(spark, manifest)


def test_spark_accepts_the_views_for_the_benchmark_logs(spark, publish, shared, tools, tmp_path):
    data = tmp_path / "data"
    generate = ["tpcds", "parquet", "--scale-factor", "0.01", "--parts", "1", "--output-dir", data]
    subprocess.run([tools / "tpcgen-cli", *generate], check=True, capture_output=True)
    register_tables(spark, data, "tpcds")
    manifest = publish(shared / "eventlogs" / "tpcds-sf1")
    assert len(manifest["views"]) >= 10
    Draft202012Validator(SCHEMA).validate(manifest)
    check_spark_accepts(spark, manifest)
