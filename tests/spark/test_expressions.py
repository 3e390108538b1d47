"""unskew evaluates operators, casts and functions as Spark does: `verify` compares them with Spark's answers."""

from functools import cache

import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException

from .harness import cases, edges, unskew
from .harness.cluster import ANSI, TIME_ZONE

FAMILIES = {path.stem: cases.lines(path) for path in sorted((cases.FOLDER / "expressions").glob("*.sql"))}
EXPRESSIONS = [
    pytest.param(family, at, id=expression)
    for family, expressions in FAMILIES.items()
    for at, expression in enumerate(expressions)
]
MODES = {"ansi": {ANSI: "true", TIME_ZONE: "UTC"}, "legacy": {ANSI: "false", TIME_ZONE: "America/Los_Angeles"}}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Under ANSI, one bad value would fail a whole query, so that mode gets a table without them."""
    folders = {mode: tmp_path_factory.mktemp(mode) for mode in MODES}
    for mode, folder in folders.items():
        pq.write_table(edges.table(tame=mode == "ansi"), folder / "edges.parquet")
    return folders


@pytest.fixture(scope="module")
def answers(cluster, folders, tmp_path_factory):
    """Spark computes a whole family in one query."""

    @cache
    def answers(family, mode):
        path = tmp_path_factory.mktemp(family) / "answers"
        columns = ", ".join(f"{expression} AS c{at}" for at, expression in enumerate(FAMILIES[family]))
        cluster.session(folders[mode], MODES[mode]).sql(f"SELECT id, {columns} FROM edges").write.parquet(str(path))
        return path

    return answers


@pytest.mark.parametrize(("family", "at"), EXPRESSIONS)
@pytest.mark.parametrize("mode", MODES)
def test_same_values(answers, folders, mode, family, at):
    ours, theirs = f"SELECT id, {FAMILIES[family][at]} AS v FROM edges", f"SELECT id, c{at} AS v FROM answers"
    tables = ["--data", folders[mode], "--table", f"answers={answers(family, mode)}"]
    done = unskew.verify(theirs, ours, *tables, conf=MODES[mode])
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_wrong_answer_is_noticed(folders):
    ours, wrong = "SELECT id, pmod(n, 3) AS v FROM edges", "SELECT id, n % 3 AS v FROM edges"
    assert unskew.verify(ours, wrong, "--data", folders["ansi"]).returncode == 1


@pytest.mark.parametrize("expression", cases.lines("ansi_errors.sql"))
def test_what_fails_on_spark_is_never_a_pass(cluster, folders, expression):
    sql = f"SELECT {expression} AS v FROM edges"
    frame = cluster.session(folders["legacy"], MODES["ansi"]).sql(sql)
    with pytest.raises(PySparkException):
        frame.collect()
    assert unskew.verify(sql, sql, "--data", folders["legacy"], conf=MODES["ansi"]).returncode == 2
