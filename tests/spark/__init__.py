"""Compares unskew with a real Spark in local mode. `tests/run` runs these."""
