"""Records `examples/logs/shop.zstd` from stock Spark: four days of the shop's reports.

$(scripts/pyspark-env 3.5) -m examples.record     (needs the zstd command)
"""

import json
import subprocess
import tempfile
from pathlib import Path

from bench.spark import register_tables, start_spark
from examples import shop

DAYS = 4
LOG = Path(__file__).parent / "logs" / "shop.zstd"
KEPT_JOB_PROPERTIES = ("spark.sql.execution.id", "spark.sql.execution.root.id", "spark.job.description")


def run_reports(folder: Path) -> Path:
    # The tables are written by another application, so that the log holds reports alone.
    spark = start_spark(folder)
    shop.write_tables(spark, folder / "data")
    spark.stop()

    spark = start_spark(folder, events=folder / "events", conf={"spark.app.name": "shop reports"})
    register_tables(spark, folder / "data", shop.DATABASE)
    for day in range(DAYS):
        for name, sql in shop.reports(day).items():
            spark.sparkContext.setJobDescription(name)
            spark.sql(sql).collect()
    log = folder / "events" / spark.sparkContext.applicationId
    spark.stop()
    return log


def without_this_machine(line: str, folder: Path) -> str:
    """The event without the paths, settings and user of the machine that recorded it."""
    line = line.replace(f"file:{folder}", "hdfs://warehouse").replace(str(folder), "")
    event = json.loads(line.replace(f"{Path(__file__).resolve().parents[1]}/", ""))
    if event["Event"] == "SparkListenerEnvironmentUpdate":
        event = {key: value if key == "Event" else {} for key, value in event.items()}
    if "Properties" in event:
        event["Properties"] = {k: v for k, v in event["Properties"].items() if k in KEPT_JOB_PROPERTIES}
    if "User" in event:
        event["User"] = "shop"
    if "modifiedConfigs" in event:
        event["modifiedConfigs"] = {}
    return json.dumps(event, separators=(",", ":")) + "\n"


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        with run_reports(folder).open(encoding="utf-8") as lines:
            text = "".join(without_this_machine(line, folder) for line in lines)
    if folder.name in text or str(Path.home()) in text:
        raise SystemExit("the log still holds a path of this machine")
    LOG.parent.mkdir(exist_ok=True)
    subprocess.run(["zstd", "-15", "--quiet", "--force", "-o", str(LOG)], input=text.encode(), check=True)


if __name__ == "__main__":
    main()
