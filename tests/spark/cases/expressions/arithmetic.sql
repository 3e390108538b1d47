i + j
tiny + tiny
big - i
i * j
big * big
i / j
i % j
pmod(i, j)
big div j
i div j
-i
abs(big)
abs(d)
-m
f + f
f * i
d - f
d / f
d % f
pmod(d, f)
m + m
m - i
m * 3
m * 1.5
m / j
i / m
m % j
pmod(i, m)
m div j
m + d
wide + m
wide - big
wide + wide
wide * m
wide * wide
wide / m
m / wide
wide % m
try_divide(i, n)
try_divide(m, n)
number + 1
number * 1.5
number / 2
-number
i & big
tiny | j
i ^ j
i + NULL
1 + 2 * n - 4 % 3
