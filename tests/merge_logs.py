"""Records `testdata/merges-*.zstd`: the first hours of the benchmark `bench.week`, as stock Spark logs them.

$(scripts/pyspark-env 3.5) -m tests.merge_logs delta --jar … --lake-jars …     (needs the zstd command)
"""

import argparse
from pathlib import Path

from bench import lakes
from bench.week import PLAIN, Week
from tests.daily_log import save

HOURS, ROWS = 5, 3_000_000
REPORTS = ["best_customers", "segment_spend", "store_league"]


def record(options, folder):
    week = Week(argparse.Namespace(**vars(options), work=folder, rows=ROWS), REPORTS)
    for hour in range(HOURS):
        week.run_hour(hour, with_views=False)
    week.spark.stop()
    week.timeline.write_history(folder / "history", PLAIN)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    lakes.add_arguments(parser)
    options = parser.parse_args()
    save(lambda folder: record(options, folder), Path(__file__).parents[1] / "testdata" / f"merges-{options.lake}.zstd")
