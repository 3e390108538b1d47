"""Two tiny tables with every awkward case of a join at once, for the tests that run snippets on real engines."""

from dataclasses import dataclass
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq

HOWS = ["inner", "left", "right", "full", "semi", "anti"]
SIDES = ["left", "right", "both"]
REMEDIES = ["broadcast", "salt", "grid", "split", "spread-nulls"]
# By hot side, the join types that allow copies of the other side.
COPYING = {"left": ["inner", "left", "semi", "anti"], "right": ["inner", "right"]}
ACCEPTED = {
    "broadcast": COPYING | {"both": COPYING["left"]},
    "salt": COPYING | {"both": COPYING["left"]},
    "grid": {"both": ["inner"]},
    "split": dict.fromkeys(SIDES, HOWS),
    "spread-nulls": dict.fromkeys(SIDES, HOWS),
}
DIFFERENCES = {
    "spark": {},
    "hive": {"split": {}, "grid": {}},
    "trino": {"split": {}, "broadcast": ACCEPTED["broadcast"] | {"right": []}},
}

HOSTILE = 'it\'s "x" `y` \\n \\\' -- /* ; , %_ ${z} {{ w }} {hot} """ é🙂\x1b\\'
DAY = date(2025, 2, 1)
# `k` is 7 on both sides, 8 only on the left, 9 only on the right, and sometimes NULL.
HOT = ("7", "8", "9")
HOT_ROWS, NULL_ROWS, PARTNERS = 32, 16, 4
SALTS = 8


def _table(keys, id_name):
    """`word`, `code` and `day` follow `k`, and `code` spells 7 in three ways. `referrer` is NULL where `k` is 7.

    The last row of each key comes twice.
    """
    spellings = ["7", "007", " 7"]
    rows = [
        {
            id_name: None if number == 1 else number,
            "k": key,
            "shop": [1, 1, 1, 1, 1, 2, None][number % 7],
            "word": {7: HOSTILE, 8: "NULL", 9: "", None: None}.get(key, f"word {key}"),
            "code": spellings[number % 3] if key == 7 else key and str(key),
            "day": key and DAY.replace(day=key - 6),
            "order": number % 5,
            "referrer": None if key == 7 else number,
        }
        for number, key in enumerate(keys)
    ]
    rows += {row["k"]: row for row in rows}.values()
    types = [pa.int64(), pa.int64(), pa.int32(), pa.string(), pa.string(), pa.date32(), pa.int32(), pa.int64()]
    return pa.Table.from_pylist(rows, pa.schema(zip(rows[0], types, strict=True)))


def write(folder):
    tables = {
        "events": _table([7] * (HOT_ROWS - 1) + [None] * (NULL_ROWS - 1) + [8, 8, 10, 11, 12], "id"),
        "users": _table([7, 7, 7, None, None, 9, 9, 11, 12, 13], "uid"),
    }
    for name, table in tables.items():
        (folder / name).mkdir()
        pq.write_table(table, folder / name / "0.parquet")
    return folder


def quoted(text):
    """As `--hot` takes a text."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Join:
    """A join of `events` and `users`, and the remedy to ask for."""

    remedy: str | None
    how: str = "inner"
    side: str = "left"
    on: str = "k"
    hot: tuple[str, ...] = HOT
    key_type: str | None = None

    def __str__(self):
        return "-".join(filter(None, [self.remedy, self.how, self.side, self.on, self.key_type]))

    @property
    def tables(self):
        """`events` is on the hot side."""
        return ["users", "events"] if self.side == "right" else ["events", "users"]

    def snippet(self):
        hot = ["NULL"] if self.remedy == "spread-nulls" and self.hot == HOT else self.hot
        arguments = ["snippet", *self.tables, "--on", self.on, "--how", self.how, "--hot-side", self.side]
        arguments += [f"--hot={value}" for value in hot]
        arguments += ["--spread-by", "id=uid,order=order" if self.side == "both" else "id,order", "--salts", SALTS]
        arguments += ["--remedy", self.remedy] if self.remedy else []
        return arguments + (["--key-type", self.key_type] if self.key_type else [])

    def original(self, dialect="spark", columns="a.*, b.*"):
        left, right = self.tables
        terms = []
        for key in self.on.split(","):
            first, test, second = key.partition("<=>" if "<=>" in key else "=")
            test = "IS NOT DISTINCT FROM" if (test, dialect) == ("<=>", "trino") else test
            terms.append(f"a.{first} {test or '='} b.{second or first}")
        on = " AND ".join(terms)
        if self.how not in ("semi", "anti"):
            return f"SELECT {columns} FROM {left} a {self.how.upper()} JOIN {right} b ON {on}"
        if dialect == "spark" or (dialect, self.how) == ("hive", "semi"):
            return f"SELECT a.* FROM {left} a LEFT {self.how.upper()} JOIN {right} b ON {on}"
        if dialect == "hive":
            # Hive 2 has no anti join, and no NOT EXISTS with `<=>`.
            return f"SELECT a.* FROM {left} a LEFT JOIN (SELECT *, 1 AS met FROM {right}) b ON {on} WHERE b.met IS NULL"
        exists = "EXISTS" if self.how == "semi" else "NOT EXISTS"
        return f"SELECT a.* FROM {left} a WHERE {exists} (SELECT 1 FROM {right} b WHERE {on})"


def forms(dialect="spark"):
    """Every remedy, join type and hot side that `snippet` accepts. test_snippet.py checks that it refuses the rest."""
    return [
        Join(remedy, how, side)
        for remedy, sides in (ACCEPTED | DIFFERENCES[dialect]).items()
        for side, hows in sides.items()
        for how in hows
    ]


def distinct_forms(dialect):
    """For the engines that are slow to run a query: less the forms whose text another form all but repeats."""
    nulls = {("left", "left"), ("anti", "left"), ("right", "right"), ("full", "both")}
    return [
        join
        for join in forms(dialect)
        if (
            (join.how, join.side) in nulls
            if join.remedy == "spread-nulls"
            else join.remedy == "grid" or join.side != "both"
        )
    ]


def key_kinds(dialect="spark"):
    """Keys that a careless test for the hot rows would miss, or would find on one side only."""
    kinds = [
        {"on": "k<=>k,shop", "hot": ("7,1", "7,NULL", "NULL,1", "9,1")},
        {"on": "word", "hot": (HOSTILE, "'NULL'", "''")},
        {"on": "day", "hot": (str(DAY),)},
        {"on": "k,word,day", "hot": (f"7,{quoted(HOSTILE)},{DAY}",), "key_type": "int,string,date"},
    ]
    # Trino does not compare text with numbers.
    return kinds if dialect == "trino" else [*kinds, {"on": "code=k", "hot": ("007",)}]
