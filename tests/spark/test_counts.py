"""`probe` prints SQL for a notebook, and `--counts` plans from its saved result."""

import json

import pandas
import pytest

from .harness import cases, unskew
from .harness.catalog import loads
from .harness.cluster import PARTITIONS, SHARED

SHAPES = cases.queries("counted_elsewhere.sql")
JOIN = SHAPES["inner-join"]


def plan(counts, sql=JOIN, conf=SHARED):
    return unskew.run("plan", "-", "--counts", counts, "--format", "json", conf=conf, stdin=sql)


def accepted(*arguments):
    done = plan(*arguments)
    assert done.returncode == 0, done.stderr
    return loads(json.loads(done.stdout))


def refusal(*arguments):
    done = plan(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "panicked" not in done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def local(days):
    return lambda sql: loads(unskew.plan(sql, days["today"], conf=SHARED))


@pytest.fixture(scope="module")
def frame(notebook):
    return notebook.probe(JOIN)


@pytest.fixture(scope="module")
def saved(notebook, frame):
    return notebook.save(frame)


@pytest.mark.parametrize("name", [name for name, sql in SHAPES.items() if sql != JOIN])
def test_the_loads_are_those_of_the_files(notebook, local, name):
    assert loads(notebook.plan(SHAPES[name])) == local(SHAPES[name])


def test_what_only_spark_can_read(notebook, local):
    there = "SELECT e.id, u.name FROM large_events e LEFT JOIN users_csv u ON tens(e.k) = u.k"
    here = "SELECT e.id, u.name FROM (SELECT * FROM events WHERE x > 5) e LEFT JOIN users u ON e.k DIV 10 = u.k"
    assert loads(notebook.plan(there)) == local(here)


def test_the_probe_of_a_script_only_reads(cluster, notebook, local):
    before = cluster.session().sql("SHOW TABLES").collect()
    script = f"CREATE TABLE probed USING parquet AS {JOIN};\nDROP TABLE clicks"
    assert loads(notebook.plan(script))[0] == local(JOIN)[0]
    assert cluster.session().sql("SHOW TABLES").collect() == before


def test_a_second_probe_knows_the_columns(notebook, local):
    sql = "SELECT id, name FROM events JOIN users ON k_text = uid"
    first = notebook.save(notebook.probe(sql))
    assert "unskew probe" in refusal(first, sql)
    assert accepted(notebook.save(notebook.probe(sql, "--counts", first)), sql) == local(sql)


BY_PANDAS = {
    "csv": lambda table: table.to_csv(),
    "csv-bare": lambda table: table.to_csv(index=False, header=False),
    "csv-windows": lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
    "csv-reordered": lambda table: table[::-1].to_csv(index=False),
    "json-columns": lambda table: table.to_json(),
    "json-records": lambda table: table.to_json(orient="records", indent=2),
    "json-lines": lambda table: table.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("form", BY_PANDAS)
def test_what_pandas_saves(frame, local, tmp_path, form):
    (tmp_path / "counts").write_bytes(BY_PANDAS[form](frame.toPandas()).encode())
    assert accepted(tmp_path / "counts") == local(JOIN)


@pytest.mark.parametrize(("form", "header"), [("csv", True), ("csv", False), ("json", False)])
def test_what_spark_saves(frame, local, tmp_path, form, header):
    frame.coalesce(1).write.save(str(tmp_path / "counts"), format=form, header=header)
    (part,) = (tmp_path / "counts").glob("part-*")
    assert accepted(part) == local(JOIN)


@pytest.mark.parametrize(
    ("sql", "conf"),
    [
        (JOIN.replace("e.k = u.k", "e.shop = u.shop"), SHARED),
        (JOIN.replace("users u", "users_csv u"), SHARED),
        (f"{JOIN} WHERE e.x > 5", SHARED),
        (JOIN, SHARED | {PARTITIONS: 8}),
    ],
    ids=["key", "table", "filter", "partitions"],
)
def test_counts_of_another_query_are_refused(saved, sql, conf):
    assert "probe" in refusal(saved, sql, conf)


def test_a_comment_does_not_make_another_query(saved):
    assert accepted(saved, f"{JOIN} -- Nightly.\n") == accepted(saved)


def test_a_result_that_lacks_any_row_or_the_end_of_any_cell_is_refused(saved, tmp_path):
    table, cut = pandas.read_csv(saved, dtype=str), tmp_path / "cut.csv"
    (text,) = table.columns
    assert len(table) > 1
    for row in table.index:
        shortened = table.copy()
        shortened.loc[row, text] = table.loc[row, text][:-8] + "..."
        for damaged in [table.drop(index=row), shortened]:
            damaged.to_csv(cut, index=False)
            assert str(cut) in refusal(cut)


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "[]", '{"a": 1', "\x00\x01"])
def test_a_file_that_holds_no_counts_is_refused(tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    assert "counts.csv" in refusal(tmp_path / "counts.csv")


def test_check(saved):
    for limit, status in [("20%", 1), ("90%", 0)]:
        done = unskew.run("check", "-", "--counts", saved, "--max-key-share", limit, conf=SHARED, stdin=JOIN)
        assert done.returncode == status, done.stdout + done.stderr
