"""A log gives the same executions under each of Spark's codecs, written here by Spark itself."""

import gzip
import random
import subprocess

import pytest
from conftest import ROOT

SHOP_LOG = ROOT / "examples" / "logs" / "shop.zstd"


def codec_named(spark, name):
    jvm = spark._jvm.org.apache.spark
    return getattr(jvm.io, f"{name}CompressionCodec")(jvm.SparkConf())


def compress(spark, name, text, file):
    if name == "gzip":
        file.write_bytes(gzip.compress(text, compresslevel=1))
        return
    stream = codec_named(spark, name).compressedOutputStream(spark._jvm.java.io.FileOutputStream(str(file)))
    stream.write(text)
    stream.close()


def inspect(binary, path):
    return subprocess.run([binary, "inspect", path, "--format", "json"], capture_output=True, text=True)


@pytest.fixture(scope="module")
def shop_text(spark):
    file = spark._jvm.java.io.FileInputStream(str(SHOP_LOG))
    return bytes(codec_named(spark, "ZStd").compressedInputStream(file).readAllBytes())


@pytest.mark.parametrize("codec", ["LZ4", "LZF", "Snappy", "gzip"])
def test_whole_cut_and_damaged_files(spark, binary, shop_text, tmp_path, codec):
    expected = inspect(binary, SHOP_LOG).stdout
    log = tmp_path / "log"
    compress(spark, codec, shop_text, log)
    assert expected
    assert inspect(binary, log).stdout == expected

    whole = log.read_bytes()
    log.write_bytes(whole[: len(whole) // 2])
    cut = inspect(binary, log)
    assert "cannot be read beyond line" in cut.stderr
    assert cut.stdout.splitlines()[:15] == expected.splitlines()[:15]

    chance = random.Random(codec)
    for _ in range(20):
        damaged = bytearray(whole[:100_000])
        for _ in range(20):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        log.write_bytes(damaged)
        outcome = inspect(binary, log)
        assert outcome.returncode in (0, 1)
        assert "panicked" not in outcome.stderr
