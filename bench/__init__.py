"""Benchmarks. Run each from the repository's root with `python -m bench.NAME`."""
