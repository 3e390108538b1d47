"""Has a real engine judge whether what unskew writes for it means the same as the original."""

from collections import Counter

from cli.harness.command import output, report


def statements(script):
    """Cuts at every semicolon, as the simplest script runners do."""
    return [statement.strip() for statement in script.split(";") if statement.strip()]


class Judge:
    def __init__(self, engine, tables):
        self.engine, self.tables, self._results = engine, tables, {}
        for folder in tables.iterdir():
            engine.load(folder)

    def snippet(self, join):
        return output(*join.snippet(), "--dialect", self.engine.dialect)

    def advice(self, remedy, *arguments, stdin=""):
        """The script of `plan` or `join`, to which the remedy must apply."""
        arguments = [*arguments, "--dialect", self.engine.dialect, "--remedy", remedy]
        plan = report(*arguments, stdin=stdin)
        assert remedy in [shuffle["remedy"] for shuffle in plan["shuffles"]], plan["shuffles"]
        return output(*arguments, "--format", "sql", stdin=stdin)

    def plan(self, remedy, sql):
        return self.advice(remedy, "plan", "-", "--data", self.tables, stdin=sql)

    def check_snippet(self, join):
        self.compare(join.original(self.engine.dialect), self.snippet(join))

    def check_plan(self, remedy, sql):
        self.compare(sql, self.plan(remedy, sql))

    def check_join(self, join):
        paths = [self.tables / name for name in join.tables]
        script = self.advice(join.remedy, "join", *paths, "--on", join.on, "--how", join.how)
        self.compare(join.original(self.engine.dialect), script, renamed="_right")

    def compare(self, original, script, renamed=""):
        """`renamed` is a suffix that the script may add to column names."""
        (columns, rows), (new_columns, new_rows) = self._result(original), self._result(script)
        assert rows, "the original returns no rows"
        assert [(name.removesuffix(renamed), kind) for name, kind in new_columns] == columns, script
        assert (list(rows - new_rows)[:3], list(new_rows - rows)[:3]) == ([], []), script

    def _result(self, script):
        if script not in self._results:
            columns, rows = self.engine.run(*statements(script))
            self._results[script] = columns, Counter(rows)
        return self._results[script]
