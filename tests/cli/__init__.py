"""Tests of the command line on small Parquet tables. None of them needs Spark."""
