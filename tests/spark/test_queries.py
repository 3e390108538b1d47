"""unskew's own engine returns Spark's rows for whole queries."""

import pytest

from .harness import cases, unskew
from .harness.rewrites import RUNNING

QUERIES = cases.queries("queries.sql")


@pytest.mark.parametrize("name", QUERIES)
def test_same_rows(cluster, days, tmp_path, name):
    folder, answer = days["duplicates"], tmp_path / "answer"
    cluster.session(folder, RUNNING).sql(QUERIES[name]).write.parquet(str(answer))
    done = unskew.verify("SELECT * FROM answer", QUERIES[name], "--data", folder, "--table", f"answer={answer}")
    assert done.returncode == 0, done.stdout + done.stderr
