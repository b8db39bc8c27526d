/** Valid statements over the namespaces `web` and `api`, each with one right answer. */
export const STATEMENTS = String.raw`
SELECT 1, -1, - 1, -(1), +2, 1.10, 1e3, .5, 1., 0x1F, 0b11, 1_000, 010, 18446744073709551615, inf, -inf, true, NULL
SELECT 'a''b', 'a\'b', '\d\%\_\q', '\x41\n\t\\\0\e\a\N', '\/\=\"', x'4142', $$a'b$$, $t$ $$ $t$, 'é😀', hex('\xFF')
SELECT 1 AS "a""b", 2 AS "c d", 3 "é", 4 plain, 5 AS from_, 6 AS "select", 7 AS "back\\slash", 8 AS 2fa
select /* a /* nested */ comment */ 1 -- to the end
SELECT 'x'||'y'||'z', 1 + 2 || 3, 7 DIV 2, 7 MOD 2, 1 ? 2 : 3, NOT 1 = 2, 1 <=> NULL, NULL IS NOT DISTINCT FROM NULL
SELECT 1 IS TRUE, 0 IS NOT FALSE, 'ab' LIKE 'a_', 'AB' ILIKE 'a%', 'a%' LIKE 'a\%', 'b' NOT LIKE 'a', 'a1' REGEXP '\d'
SELECT CASE WHEN 1 > 2 THEN 'a' WHEN 2 > 1 THEN 'b' END, CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' ELSE 'c' END
SELECT CAST(1 AS String), CAST('2', 'UInt8'), 0.29::Decimal(3, 2), -1::Int8, '1'::Nullable(Int32), [0.29]::Array(Decimal(3, 2))
SELECT CAST((1, 'a') AS Tuple(n UInt8, s String)) AS t, t.n, t.2, CAST(1 AS Enum8('a' = 1, 'b' = -2)) AS e, CAST(1 AS BIGINT) AS b
SELECT [1, 2][2], [], [[1], [2, 3]], (1, 'a'), (1,), tuple(1), tuple(), ((1, 2), 3).1.2, map('a', 1)['a']
SELECT arrayMap(x -> x * 2, [1, 2]), arrayFilter((x, y) -> y, [1, 2], [0, 1]), arrayMap(x, y -> x + y, [1], [2]), arraySum([1])
SELECT arrayMap(x -> arrayMap(y -> x + y, [1, 2]), [10]), arrayFold((acc, x) -> acc + x, [1, 2], toUInt64(0)), arrayReduce('quantile(0.5)', [1, 3])
SELECT DATE '2026-01-31' + INTERVAL 1 MONTH, TIMESTAMP '2026-01-01 00:00:00' - INTERVAL '2' HOUR, toDate(0) + INTERVAL '3 days', toDate(9) + INTERVAL -1 WEEK
SELECT EXTRACT(YEAR FROM d), EXTRACT(week FROM d), extract('ab', '(b)'), dateDiff(day, d, d + 3), date_diff('month', d, d + 40), dateAdd(DAY, 1, d), date_sub(YEAR, 1, d) FROM (SELECT toDate('2026-03-10') AS d)
SELECT SUBSTRING('hello' FROM 2 FOR 3), substring('hello', 2), position('l' IN 'hello'), position('hello', 'l'), trim(BOTH 'x' FROM 'xax'), trim(LEADING 'x' FROM 'xax'), trim(' a '), ltrim(' a')
SELECT toDateTime(0) AT TIME ZONE 'Asia/Tokyo' AS t, toStartOfInterval(toDateTime(100000), INTERVAL 1 DAY, 'America/New_York')
SELECT COUNT(*), count(), Sum(double1), COUNT(DISTINCT index1), sumIf(double1, double1 > 5), countIf(index1 = 'c1'), sum(DISTINCT double1 % 3) FROM web
SELECT quantileExact(0.5)(double1), quantilesExactIf(0.1, 0.9)(double1, double1 > 2), count(*) FILTER (WHERE double1 > 9), uniqExactArray([double1, 1]), maxOrNullIf(double1, 0) FROM _all
SELECT uniqMerge(s), sumMap(m) FROM (SELECT uniqState(index1) AS s, map(namespace, 1) AS m FROM _all GROUP BY namespace)
SELECT domain(blob1), extractURLParameter(blob1, 'q'), JSONExtract(blob1, 'k', 'Array(UInt8)'), JSONExtractString(blob1, 's'), splitByChar(',', blob1) FROM _all ORDER BY double1 LIMIT 3
SELECT DISTINCT index1 FROM web ORDER BY index1 DESC
SELECT DISTINCT ON (index1) index1, double1 FROM web ORDER BY index1, double1
SELECT index1 AS who, sum(double1) AS total, total * 2 AS twice FROM default.web WHERE who != 'c0' GROUP BY who HAVING total > 20 ORDER BY twice DESC, who
SELECT sum(double1) AS double1, count() AS web, max(web.index1) AS count FROM web
SELECT (double1 + 1 AS next) * next, FROM api ORDER BY 1 LIMIT 2, 3
SELECT namespace, index1, count() FROM _all GROUP BY ALL ORDER BY ALL DESC LIMIT 4 OFFSET 1
SELECT namespace, count() FROM _all GROUP BY namespace WITH TOTALS ORDER BY namespace
SELECT namespace, index1, count(), grouping(index1) FROM _all GROUP BY ROLLUP(namespace, index1) ORDER BY 1, 2
SELECT namespace, index1, count() FROM _all GROUP BY namespace, index1 WITH CUBE ORDER BY 1, 2
SELECT namespace, index1, count() FROM _all GROUP BY GROUPING SETS ((namespace), index1, ()) ORDER BY 1, 2
SELECT toDate(timestamp) AS day, count() AS n FROM web GROUP BY day ORDER BY day WITH FILL FROM toDate('2026-03-02') TO toDate('2026-03-12') STEP INTERVAL 1 DAY
SELECT toDate(timestamp) AS day, count() AS n FROM web GROUP BY day ORDER BY day WITH FILL INTERPOLATE (n AS n + 1)
SELECT index1, double1 FROM _all ORDER BY index1, double1 DESC LIMIT 2 OFFSET 1 BY index1 LIMIT 5
SELECT index1 FROM _all ORDER BY index1 LIMIT 1 WITH TIES
SELECT nullIf(index1, 'c1') AS i FROM api ORDER BY i DESC NULLS FIRST OFFSET 1 ROWS FETCH FIRST 3 ROWS ONLY
SELECT double1, row_number() OVER w, sum(double1) OVER (PARTITION BY index1 ORDER BY double1 ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), lagInFrame(double1) OVER (w ROWS UNBOUNDED PRECEDING) AS before FROM web WINDOW w AS (ORDER BY double1) ORDER BY double1
SELECT index1, double1 FROM _all QUALIFY rank() OVER (PARTITION BY index1 ORDER BY double1 DESC) = 1 ORDER BY index1
SELECT SUM(double1) OVER (ORDER BY double1 RANGE BETWEEN 3 PRECEDING AND UNBOUNDED FOLLOWING) FROM api ORDER BY double1
WITH 10 AS least, (SELECT max(double1) FROM api) AS most SELECT count(), most FROM web WHERE double1 BETWEEN least AND most
WITH big AS (SELECT index1, double1 FROM _all WHERE double1 > 15), few AS (SELECT index1 FROM big WHERE double1 > 21) SELECT count() FROM big WHERE index1 IN few
WITH web AS (SELECT double1 FROM web WHERE double1 < 5) SELECT sum(web.double1) FROM web
WITH t AS (SELECT 1 AS n), 5 AS five SELECT n FROM t WHERE n = 2 UNION ALL SELECT n + five FROM t
WITH ['c1', 'c2'] AS wanted SELECT count(), 'c1' IN wanted FROM web WHERE index1 IN wanted AND index1 NOT IN () AND (index1, 1) IN (('c1', 1), ('c2', 2))
SELECT count() FROM web WHERE index1 GLOBAL IN (SELECT index1 FROM api WHERE double1 < 4) AND EXISTS (SELECT 1 FROM api) AND double1 != ALL (SELECT 5)
SELECT count() FROM web AS w WHERE EXISTS (SELECT 1 FROM api WHERE api.double1 = w.double1 + 1)
SELECT * FROM (SELECT index1 FROM web UNION DISTINCT SELECT 'z' UNION ALL (SELECT 'y' UNION ALL SELECT 'y')) ORDER BY 1
SELECT * FROM (SELECT index1 FROM web INTERSECT DISTINCT SELECT index1 FROM api EXCEPT SELECT 'c1') ORDER BY 1
SELECT w.index1, a.double1, w.double1 FROM web w INNER JOIN api a ON w.index1 = a.index1 AND a.double1 < 4 ORDER BY 1, 2, 3
SELECT index1, count() FROM web LEFT OUTER JOIN (SELECT index1, 1 AS one FROM api) AS a USING index1 GROUP BY index1 ORDER BY index1
SELECT count() FROM web, api CROSS JOIN (SELECT 1) AS one WHERE web.double1 < api.double1
SELECT w.double1, a.double1 FROM web AS w ASOF LEFT JOIN api AS a ON w.index1 = a.index1 AND w.double1 >= a.double1 WHERE a.timestamp < '2026-03-09' ORDER BY 1
SELECT * FROM (SELECT 1 AS k, 2 AS v) AS l FULL JOIN (SELECT 2 AS k, 3 AS v) AS r ON l.k = r.k ORDER BY l.k
SELECT item, n, count() FROM _all ARRAY JOIN splitByChar(',', blob1) AS item, arrayEnumerate(splitByChar(',', blob1)) AS n GROUP BY item, n ORDER BY item
SELECT xs FROM (SELECT [1, 2] AS xs UNION ALL SELECT []) LEFT ARRAY JOIN xs ORDER BY xs
SELECT * EXCEPT (b), t.* EXCEPT a, "count()" FROM (SELECT 1 AS a, 2 AS b, count()) AS t
SELECT left('abc', 1) AS left, format('{}!', 'a') AS format, 1 AS interval, interval + 1, any(2) AS any, 3 AS date, date
SELECT today() > '2020-01-01' AS x, number, c FROM numbers(4) n LEFT JOIN (SELECT toUInt64(double1) AS d, count() AS c FROM web GROUP BY d) e ON d = number ORDER BY number
SELECT * FROM numbers(2, 7, 3) AS a, generate_series(1, 1 + 1) AS b, generateSeries(5, 5) AS c ORDER BY ALL
SELECT number FROM system.numbers LIMIT 2
SELECT name, count() FROM web JOIN values('c String, name Nullable(String)', ('c1', 'one'), ('c2', NULL)) v ON index1 = c GROUP BY name ORDER BY name
SELECT * FROM VALUES((1, 'a'), (2.5, 'b'))
SELECT * FROM values('a', 'b')
SELECT y, x FROM (VALUES (1, 'a'), (2, 'b')) AS t(x, y)
SELECT * FROM (SELECT 1 AS b, 2 AS a, 1 + 2) AS t(a, b, c)
WITH t(blob1) AS (SELECT index1 FROM web WHERE blob1 = 'a,b,c') SELECT * FROM t ORDER BY ALL
WITH RECURSIVE d AS (SELECT toDate('2026-03-03') x UNION ALL SELECT x + 1 FROM d WHERE x < '2026-03-10') SELECT x, countIf(index1 != '') FROM d LEFT JOIN web ON toDate(timestamp) = x GROUP BY x ORDER BY x
WITH RECURSIVE t(n) AS (SELECT toUInt64(1) UNION ALL SELECT n + 1 FROM t WHERE n < 5) SELECT sum(n) FROM t
WITH RECURSIVE t AS (SELECT timestamp, index1 FROM web UNION ALL SELECT timestamp + 86400 AS later, index1 FROM t WHERE timestamp < '2026-03-09') SELECT count() FROM t WHERE timestamp > '2026-03-08'
SELECT COLUMNS('^double[12]$') APPLY sum APPLY (toString), w.COLUMNS('index') APPLY (x -> uniqExact(lower(x))) FROM web AS w
SELECT COLUMNS('^double1$') APPLY quantileExact(0.5) FROM web WHERE _timestamp_ms > 0
SELECT COLUMNS('^double1$') APPLY max FROM _all LIMIT 1
SELECT * EXCEPT ('^blob|^double[^1]|\d\d|_|dataset') REPLACE (-double1 AS double1) FROM web ORDER BY double1 LIMIT 3
SELECT COLUMNS('^timestamp') REPLACE (timestamp + 86400 * 6 AS timestamp) FROM web WHERE timestamp > '2026-03-09' ORDER BY ALL
SELECT count() FROM (SELECT * REPLACE (timestamp + 86400 * 6 AS timestamp) FROM web) WHERE timestamp > '2026-03-09'
SELECT "max(double1)" FROM (SELECT COLUMNS('^double1$') APPLY max FROM web)
WITH (x) -> round(x * 1.19, 2) AS gross, (a, b) -> gross(a) + b AS total, x -> 1 AS one SELECT max(gross(double1)), min(total(double1, 1)), arrayMap(gross, [1]) FROM web GROUP BY one(double1)
WITH x -> arrayMap(y -> x + y, [1]) AS f, x -> x + 1 AS lower SELECT f(y) AS v, lower(y), (SELECT lower(2)) AS s FROM (SELECT 5 AS y)
SELECT arrayMap(toString, [1, 2]), arrayMap(plus, [1], [2]), arrayFold(plus, [1, 2], toUInt64(0)), arraySort(negate, [1, 2])
SELECT city FROM (VALUES ('New York'), ('Los Angeles')) AS t(city) ORDER BY city
SELECT bitmapAndCardinality(groupBitmapStateIf(toUInt32(double1), index1 = 'c1'), groupBitmapState(toUInt32(double1))), groupBitmap(toUInt8(double1)), bitmapToArray(bitmapBuild([2, 1])) FROM web
SELECT count(), length(generateUUIDv4()::String) AS n, length(groupArraySample(3)(index1)) FROM (SELECT index1 FROM web ORDER BY rand() LIMIT 5) GROUP BY n
SELECT ${['=', '!=', '<', '<=', '>', '>='].flatMap((test) => ['ANY', 'ALL'].map((each, n) => `countIf(double1 ${test} ${each} (SELECT double1 FROM api WHERE double1 IN (6, 12))) AS "${test}${n}"`))} FROM _all
SELECT TOP 2 double1 FROM web ORDER BY timestamp
FROM web SELECT count() WHERE double1 > 3
SELECT default.web.index1, lower(default.web.blob1) FROM default.web WHERE default.web.timestamp > '2026-03-09' ORDER BY default.web.double1
SELECT count() FROM web w JOIN api a ON default.web.index1 = default.api.index1 WHERE w.double1 IN (SELECT default.web.double1 + 1 FROM web)
SELECT default.api.* EXCEPT (_timestamp_ms, dataset) FROM api ORDER BY double1 LIMIT 1
`
  .trim()
  .split('\n');
