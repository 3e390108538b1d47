-- Each raises an error under ANSI for some row.
i + j
-big
i / j
m % 0
wide * wide
CAST(number AS INT)
CAST(d AS BIGINT)
CAST(m AS DECIMAL(4, 2))
CAST(moment AS DATE)
number = i
a[1]
