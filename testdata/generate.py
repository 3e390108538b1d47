"""Writes the example tables beside this file. Needs pyarrow; the same seed gives the same rows.

Most orders come from guests, whose customer_id is NULL, and one reseller stands out among the rest. The ids ascend and
the customers come in long runs, so that millions of rows take little space.
"""

import random
from collections import Counter
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SEED = 7
DAYS = 28
ORDERS_PER_DAY = 140_000
CUSTOMERS = 1_500
RESELLER = 1_042
GUEST_SHARE = 0.7
RESELLER_SHARE = 0.005
CANCELLED_SHARE = 0.17
COUNTRIES = ["US", "DE", "GB", "FR", "JP", "BR"]
COUNTRY_WEIGHTS = [45, 15, 14, 11, 9, 6]


def customers(rng: random.Random) -> pa.Table:
    return pa.table(
        {
            "id": pa.array(range(1, CUSTOMERS + 1), pa.int64()),
            "country": rng.choices(COUNTRIES, COUNTRY_WEIGHTS, k=CUSTOMERS),
        }
    )


def orders(rng: random.Random, day: int) -> pa.Table:
    guests = round(ORDERS_PER_DAY * GUEST_SHARE)
    resold = round(ORDERS_PER_DAY * RESELLER_SHARE)
    # The newest customers have not ordered yet.
    buyers = Counter(rng.choices(range(1, CUSTOMERS - 200), k=ORDERS_PER_DAY - guests - resold))
    buyers[RESELLER] += resold
    # Cancelled orders leave gaps in the ids.
    steps = rng.choices([1, 2], [1 - CANCELLED_SHARE, CANCELLED_SHARE], k=ORDERS_PER_DAY - 1)
    return pa.table(
        {
            "order_id": pa.array(list(accumulate(steps, initial=2 * day * ORDERS_PER_DAY + 1)), pa.int64()),
            "customer_id": pa.array([None] * guests + sorted(buyers.elements()), pa.int64()),
        }
    )


def write(table: pa.Table, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    deltas = {field.name: "DELTA_BINARY_PACKED" for field in table.schema if field.type == pa.int64()}
    texts = [name for name in table.column_names if name not in deltas]
    pq.write_table(table, path, compression="zstd", use_dictionary=texts, column_encoding=deltas)


def main() -> None:
    rng = random.Random(SEED)
    folder = Path(__file__).parent
    write(customers(rng), folder / "customers.parquet")
    for day in range(DAYS):
        write(orders(rng, day), folder / "orders" / f"day=2025-02-{day + 1:02}" / "part-0.parquet")


if __name__ == "__main__":
    main()
