"""The tables that most tests read."""

import numpy as np

from .lake import noise, null_where, shuffled, skewed

EVENTS, USERS = 60_000, 20_000
HOT_USER, HOT_ROWS, NULL_ROWS = 7, 30_000, 42_000
HOT_VISITS = 40

FULL_JOIN = "SELECT e.id, e.amount, u.name\nFROM events e\nFULL JOIN users u ON e.user_id = u.id\n"
EVEN_JOIN = "SELECT e.id, u.name\nFROM events e\nJOIN users u ON e.shop_id = u.id\n"


def fill(lake):
    """Half of the events are one user's, most have no referrer, and some name users who do not exist."""
    ids, others = np.arange(EVENTS), np.arange(10_001, 25_001)
    events = {
        "id": ids,
        "user_id": skewed(EVENTS, {HOT_USER: HOT_ROWS}, others, seed=1),
        "referrer_id": null_where(skewed(EVENTS, {0: NULL_ROWS}, others, seed=2), 0),
        "shop_id": skewed(EVENTS, {}, np.arange(1, USERS + 1), seed=3),
        "amount": shuffled(ids % 997, seed=4),
        "price": np.random.default_rng(5).random(EVENTS) * 100,
        "moment": shuffled(ids, seed=6),
        "year": shuffled(2021 + ids % 4, seed=7),
    }
    lake.add("events", events, files=64)
    user_ids = np.arange(1, USERS + 1)
    lake.add("users", {"id": user_ids, "name": noise(USERS), "country": user_ids % 25}, files=16)
    visitors = skewed(3000, {HOT_USER: HOT_VISITS}, others, seed=8)
    lake.add("visits", {"id": np.arange(3000), "user_id": visitors, "page": noise(3000)}, files=4)
    lake.add("countries", {"id": np.arange(25), "label": [f"country {number}" for number in range(25)]})
    return lake
