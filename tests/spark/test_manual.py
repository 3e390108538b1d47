"""Runs the commands of docs/cluster.md, on small tables with the names and columns of those in `testdata/`."""

from cli.test_doc_commands import ROOT, blocks, commands, shell

PAGE = "docs/cluster.md"


def test_each_command_exits_as_the_page_says(cluster, connect, monkeypatch, tmp_path):
    (tmp_path / "testdata").symlink_to(ROOT / "testdata")
    monkeypatch.chdir(tmp_path)
    (in_the_notebook,) = blocks(PAGE, "python")
    for command in commands(PAGE):
        done = shell(command.text.replace("sc://spark-host:15002", connect.url), tmp_path)
        assert done.returncode == command.status, f"{command.text}\n{done.stderr}"
        if command.text.endswith("> probe.sql"):
            exec(in_the_notebook, {"spark": cluster.session()})
    assert (tmp_path / "counts.csv").exists()
