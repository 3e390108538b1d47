year(day)
quarter(ts)
month(moment)
day(ntz)
dayofyear(day)
dayofweek(day)
weekday(day)
weekofyear(day)
hour(ts)
hour(ntz)
minute(moment)
second(ts)
extract(YEAR FROM ts)
date_add(day, n)
date_sub(ts, n)
add_months(day, n)
datediff(day, ts)
last_day(day)
make_date(2024, if(n > 0, n, 12), 29)
trunc(day, 'MM')
trunc(day, 'week')
trunc(day, 'quarter')
trunc(day, 'day')
date_trunc('HOUR', ts)
date_trunc('day', ts)
date_trunc('week', ts)
date_trunc('year', day)
date_format(ts, 'yyyy-MM-dd HH:mm:ss')
date_format(day, 'yyMMdd')
date_format(ntz, 'HH')
from_unixtime(i)
from_unixtime(i, 'yyyy/MM')
unix_timestamp(ts)
unix_timestamp(day)
unix_timestamp(ntz)
unix_seconds(ts)
unix_micros(ts)
unix_date(day)
date_from_unix_date(n)
timestamp_micros(i)
timestamp_millis(i)
timestamp_seconds(i)
from_utc_timestamp(ts, 'Asia/Kolkata')
to_utc_timestamp(ts, 'America/Los_Angeles')
day + n
day - INTERVAL 1 MONTH
day + INTERVAL 30 DAYS
day + INTERVAL 36 HOURS
ts + INTERVAL 1 DAY
ts - INTERVAL '90' MINUTE
ts + INTERVAL 1 YEAR
ntz + INTERVAL 25 HOURS
day - DATE '2000-01-01' > INTERVAL 30 DAYS
ts > TIMESTAMP '2024-03-10 02:30:00'
