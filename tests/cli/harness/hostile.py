"""Keys, names and SQL that would turn into markup in a report that did not escape them."""

import numpy as np

from .lake import noise, skewed

# Every element that one of these could make is named `evil`, has that class, or holds just that word.
KEYS = [
    "</script><evil>&amp;",
    '"><img class=evil src=x>',
    "a|b `c` **evil** \\",
    "[evil](x) ![evil](x)",
    "\n\n# evil\n```\n<evil>",
    "www.evil.test @evil #1",
]
COLUMN = "<evil>|_evil_"
FILE = "<evil>*evil*&amp;.sql"
SQL = f"""/*
```
````
~~~
# evil
</pre></code></textarea></script></details><evil> --> &lt; {"wide" * 60}
*/
SELECT e.id, u.name, '</style><evil>' AS `a"b`
FROM events e
FULL JOIN users u ON e.`{COLUMN}` = u.id
"""


def fill(lake, keys=KEYS):
    """Writes tables in which `keys` are hot, and returns the file of a query that joins on them."""
    texts = np.array([*keys, *(f"user {number}" for number in range(20_000))], dtype=object)
    numbers = skewed(60_000, dict.fromkeys(range(len(keys)), 48_000 // len(keys)), np.arange(len(keys), len(texts)))
    lake.add("events", {"id": np.arange(60_000), COLUMN: texts[numbers]}, files=32)
    lake.add("users", {"id": texts, "name": noise(len(texts))}, files=8)
    (lake.folder / FILE).write_text(SQL)
    return lake.folder / FILE
