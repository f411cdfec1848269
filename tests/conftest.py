import json
import os
import subprocess
from pathlib import Path

import pytest

from bench.spark import start_spark

ROOT = Path(__file__).resolve().parents[1]


def needs(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    quick = {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
    }
    session = start_spark(tmp_path_factory.mktemp("spark"), conf=quick)
    yield session
    session.stop()


@pytest.fixture
def binary():
    return needs("PRECAST_BIN")


@pytest.fixture
def shared():
    return needs("PRECAST_SHARED")


@pytest.fixture
def tools():
    return needs("PRECAST_TOOLS")


@pytest.fixture
def publish(binary, tmp_path):
    """Gives the manifest that `precast recommend` publishes for the logs."""

    def run(logs, policy="precast"):
        store = tmp_path / policy
        options = ["--budget", "40MB", "--top", "50", "--policy", policy, "--publish", store]
        subprocess.run([binary, "recommend", logs, *options], check=True, stdout=subprocess.DEVNULL)
        return json.loads((store / "manifests" / f"{1:020}.json").read_text())

    return run
