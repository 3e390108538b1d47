"""Runs skewed queries and unskew's advice on a local Spark, and replays their tasks' row counts on 64 slots."""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import Json, print_table, progress, unskew
from numpy.typing import NDArray
from pyspark.sql import Observation, SparkSession, functions

EXECUTORS, CORES = 16, 4
SLOTS = EXECUTORS * CORES
# Every size in bytes is divided by this, so that a million rows behave like half a billion.
SHRINK = 512
TASK_START_ROWS = 51_200 // SHRINK


def shrunk(mebibytes: int) -> str:
    return str((mebibytes << 20) // SHRINK)


# For both Spark and unskew.
SQL_SETTINGS = {
    "spark.default.parallelism": str(SLOTS),
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": shrunk(64),
    "spark.sql.adaptive.coalescePartitions.minPartitionSize": shrunk(1),
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes": shrunk(256),
    "spark.sql.autoBroadcastJoinThreshold": shrunk(10),
    "spark.sql.files.maxPartitionBytes": shrunk(128),
    "spark.sql.files.openCostInBytes": shrunk(4),
}
# For unskew alone, since no JVM starts with so little memory.
CLUSTER_SETTINGS = {
    "spark.driver.maxResultSize": shrunk(1024) + "b",
    "spark.driver.memory": shrunk(8192) + "b",
    "spark.executor.cores": str(CORES),
    "spark.executor.instances": str(EXECUTORS),
    "spark.executor.memory": shrunk(8192) + "b",
    "spark.testing.reservedMemory": shrunk(300),
}


@dataclass(frozen=True)
class Case:
    """A query, named for the remedy that it is meant to call for. unskew is not told the name."""

    name: str
    situation: str
    sql: str
    settings: dict[str, str] = field(default_factory=dict)


CASES = [
    Case(
        "none",
        "Inner join; one shop sends 35% of the parcels, and AQE splits it",
        "SELECT p.id, p.grams, s.name FROM parcels p JOIN shops s ON p.shop = s.id",
    ),
    Case(
        "broadcast",
        "Join with a small table whose files are over the broadcast threshold",
        "SELECT p.id, d.city FROM parcels p JOIN depots d ON p.depot = d.id",
    ),
    Case(
        "partitions",
        "Join on an even key, with 8 partitions",
        "SELECT p.id, a.street FROM parcels p JOIN addresses a ON p.address = a.id",
        {"spark.sql.shuffle.partitions": "8"},
    ),
    Case(
        "spread-nulls",
        "Full join; 55% of the keys are NULL",
        "SELECT p.id, a.street FROM parcels p FULL JOIN addresses a ON p.return_address = a.id",
    ),
    Case(
        "split",
        "Left join with the hot key on the right",
        "SELECT s.name, p.id, p.grams FROM shops s LEFT JOIN parcels p ON s.id = p.shop",
    ),
    Case(
        "salt",
        "Hot key joined to an aggregate",
        """SELECT p.id, r.stars FROM parcels p
           LEFT JOIN (SELECT shop, max(stars) AS stars FROM reviews GROUP BY shop) r ON p.shop = r.shop""",
    ),
    Case(
        "grid",
        "Self-join; one key's 2,000 rows make 4 million",
        "SELECT a.id, b.id AS other FROM reviews a JOIN reviews b ON a.author = b.author",
    ),
    Case(
        "pre-aggregate",
        "Join, then `GROUP BY` the hot key",
        """SELECT s.id, s.name, count(*) AS sent, sum(p.grams) AS grams
           FROM parcels p JOIN shops s ON p.shop = s.id GROUP BY s.id, s.name""",
    ),
    Case(
        "deduplicate",
        "`NOT EXISTS` with the hot key inside",
        "SELECT s.name FROM shops s WHERE NOT EXISTS (SELECT 1 FROM parcels p WHERE p.shop = s.id)",
    ),
    Case(
        "join-back",
        "Maximum over a window with a hot key",
        "SELECT id, grams, max(grams) OVER (PARTITION BY shop) AS heaviest FROM parcels",
    ),
    Case(
        "range-offsets",
        "Running total over a window with a hot key",
        "SELECT id, sum(grams) OVER (PARTITION BY shop ORDER BY id) AS so_far FROM parcels",
    ),
]


def write_tables(folder: Path) -> None:
    """Writes a courier's tables, the same on every run."""
    random = np.random.default_rng(1)
    parcels, shops, addresses, reviews, depots = 1_000_000, 200_000, 250_000, 200_000, 1_500

    def keys(rows: int, distinct: int, hot_share: float = 0) -> NDArray[np.int64]:
        values = random.integers(distinct, size=rows)
        values[random.permutation(rows)[: round(rows * hot_share)]] = distinct // 3
        return values

    def words(rows: int, letters: int) -> list[str]:
        return [random.bytes(letters // 2).hex() for _ in range(rows)]

    def write(name: str, files: int, /, **columns: object) -> None:
        table = pa.table(columns)
        rows = table.num_rows // files
        (folder / name).mkdir(parents=True)
        for number in range(files):
            path = folder / name / f"{number:03}.parquet"
            pq.write_table(table.slice(number * rows, rows), path, use_dictionary=False, compression="zstd")

    write(
        "parcels",
        SLOTS,
        id=np.arange(parcels),
        shop=keys(parcels, shops, hot_share=0.35),
        depot=keys(parcels, depots, hot_share=0.25),
        address=keys(parcels, addresses),
        return_address=pa.array(keys(parcels, addresses), mask=random.random(parcels) < 0.55),
        grams=random.integers(20, 30_000, size=parcels),
    )
    write("shops", 20, id=np.arange(shops), name=words(shops, 14))
    write("addresses", 25, id=np.arange(addresses), street=words(addresses, 20))
    write("depots", 1, id=np.arange(depots), city=words(depots, 10), directions=words(depots, 200))
    write(
        "reviews",
        20,
        id=np.arange(reviews),
        shop=keys(reviews, shops),
        author=keys(reviews, 500_000, hot_share=0.01),
        stars=random.integers(1, 6, size=reviews),
    )


def advise(case: Case, tables: Path) -> Json:
    settings = SQL_SETTINGS | CLUSTER_SETTINGS | case.settings
    flags = [f"--conf={key}={value}" for key, value in settings.items()]
    return unskew("plan", "-", "--data", tables, *flags, stdin=case.sql)


def start_spark(scratch: Path) -> SparkSession:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    (scratch / "events").mkdir()
    local = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": (scratch / "events").as_uri(),
        "spark.eventLog.enabled": "true",
        "spark.eventLog.rolling.enabled": "false",
        "spark.log.level": "ERROR",
        # One shuffle file for each task rather than for each partition: faster, with the same rows.
        "spark.shuffle.sort.bypassMergeThreshold": "0",
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[2]").config(map={**local, **SQL_SETTINGS}).getOrCreate()


def execute(spark: SparkSession, tables: Path, label: str, sql: str, settings: dict[str, str]) -> object:
    """Runs a query under `label`. Returns its columns, its row count and a checksum that ignores row order."""
    session = spark.newSession()
    for table in tables.iterdir():
        session.read.parquet(str(table)).createTempView(table.name)
    for key, value in settings.items():
        session.conf.set(key, value)
    result = session.sql(sql)
    # An observation rides on the query's own tasks, where an aggregate would add a stage.
    seen = Observation()
    checksum = functions.expr("sum(CAST(xxhash64(CAST(struct(*) AS STRING)) AS DECIMAL(20, 0))) AS checksum")
    spark.sparkContext.setJobDescription(label)
    result.observe(seen, functions.expr("count(*) AS rows"), checksum).write.format("noop").mode("append").save()
    spark.sparkContext.setJobDescription("")
    return result.dtypes, seen.get


def row_counters(plan: Json) -> Iterator[tuple[int, str]]:
    """The accumulator that counts each operator's output rows, with the operator's name."""
    for metric in plan["metrics"]:
        if metric["name"] == "number of output rows":
            yield metric["accumulatorId"], plan["nodeName"]
    for child in plan["children"]:
        yield from row_counters(child)


def split_by_query(log: Path) -> dict[str, list[Json]]:
    """The events of each labelled query. Queries run one at a time, so their events do not mix."""
    queries: dict[str, list[Json]] = {}
    current: list[Json] = []
    with log.open() as lines:
        for event in map(json.loads, lines):
            if event["Event"].endswith("SQLExecutionStart"):
                current = queries.setdefault(event["description"], [])
            current.append(event)
            if event["Event"].endswith("SQLExecutionEnd"):
                current = []
    return queries


def task_rows(task: Json, operators: dict[int, str]) -> int:
    metrics = task["Task Metrics"]
    counts = [
        metrics["Input Metrics"]["Records Read"],
        metrics["Shuffle Read Metrics"]["Total Records Read"],
        metrics["Shuffle Write Metrics"]["Shuffle Records Written"],
    ]
    for counter in task["Task Info"]["Accumulables"]:
        operator = operators.get(counter["ID"], "")
        if "Join" in operator or operator == "Generate":
            counts.append(counter["Update"])
    return sum(map(int, counts))


def replay(events: list[Json]) -> int:
    """The query's length in rows: its broadcasts, and the busiest slot of each stage."""
    operators = dict(pair for e in events if "sparkPlanInfo" in e for pair in row_counters(e["sparkPlanInfo"]))
    stages: dict[int, list[int]] = defaultdict(list)
    length = 0
    for event in events:
        if event["Event"] == "SparkListenerTaskEnd" and event["Task End Reason"]["Reason"] == "Success":
            stages[event["Stage ID"]].append(TASK_START_ROWS + task_rows(event, operators))
        elif event["Event"].endswith("DriverAccumUpdates"):
            length += sum(n for counter, n in event["accumUpdates"] if operators.get(counter) == "BroadcastExchange")
    for tasks in stages.values():
        busy = [0] * SLOTS
        for rows in sorted(tasks, reverse=True):
            busy[busy.index(min(busy))] += rows
        length += max(busy)
    return length


def changes_anything(advice: Json) -> bool:
    return bool(advice["rewritten"] or advice["settings"])


def table_row(case: Case, advice: Json, queries: dict[str, list[Json]]) -> list[str]:
    remedies = dict.fromkeys(f"`{s['remedy']}`" for s in advice["shuffles"] if s["remedy"] != "none")
    before = replay(queries[f"{case.name} original"])
    after = replay(queries[f"{case.name} advised"]) if changes_anything(advice) else before
    return [
        case.situation,
        ", ".join(remedies) or "none",
        f"{advice['predicted_speedup']:.1f}",
        f"{before / after:.1f}",
    ]


def main() -> None:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(names)}; all by default")
    chosen = parser.parse_args().cases or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory(prefix="unskew-gains-") as name:
        scratch = Path(name)
        tables = scratch / "tables"
        write_tables(tables)
        advised = [(case, advise(case, tables)) for case in CASES if case.name in chosen]
        with start_spark(scratch) as spark:
            for case, advice in advised:
                progress(f"Running {case.name}")
                original = execute(spark, tables, f"{case.name} original", case.sql, case.settings)
                if changes_anything(advice):
                    settings = case.settings | advice["settings"]
                    result = execute(spark, tables, f"{case.name} advised", advice["sql"], settings)
                    if result != original:
                        sys.exit(f"{case.name}: the advice gave {result}, but the original {original}")
        (log,) = (scratch / "events").glob("local-*")
        queries = split_by_query(log)

    header = ["Situation", "Remedy", "Predicted speed-up", "Replayed speed-up"]
    print_table(header, (table_row(case, advice, queries) for case, advice in advised))


if __name__ == "__main__":
    main()
