/** Rows and queries that crowd around the edges where pruning could go wrong. */
import { DAY, NOW } from './store.js';

export const NAMESPACES = ['a', 'ab', 'B', 'team-1', 'team-2'];
export const NAMES = {
  customer: 'index1',
  at_time: 'timestamp',
  tenant: 'namespace',
  path: 'blob2',
  cost: 'double3',
};

// U+FFFD sorts below an emoji by bytes, and above it in JavaScript.
const INDEXES = ['', 'a', 'a\u0000', 'ab', 'b', "o'neil", 'z%', 'é', '\ufffd', '😀', 'Z'];
const MIDNIGHT = NOW - (NOW % DAY);
const OFFSETS = [0, 0, 1, -1, 999, 1000, -1000, 3_600_000, -3_600_001, DAY / 2];

export function instant(random) {
  const day = random.chance(0.85) ? random.int(-10, 0) : random.pick([-68, -69, -400]);
  return MIDNIGHT + day * DAY + (random.chance(0.7) ? random.pick(OFFSETS) : random.int(0, DAY / 2));
}

/** Each row has a large random `double1`, so a sum shows any row that is lost or doubled. */
export function generateRows(random, count, namespaces = NAMESPACES) {
  const favourite = instant(random);
  return Array.from({ length: count }, () => ({
    namespace: random.pick(namespaces),
    timestamp: random.chance(0.3) ? favourite : instant(random),
    index1: random.pick(INDEXES),
    double1: random.int(1, 2 ** 30),
    ...(random.chance(0.6) && { blob2: random.pick(['/', '/a,b', '/"q"\\', 'x'.repeat(200)]) }),
    ...(random.chance(0.3) && { double3: random.int(-40, 40) / 4 }),
    ...(random.chance(0.05) && { blob20: 'last', double20: -1 }),
    ...(random.chance(0.2) && { _sample_interval: random.int(1, 100) }),
    ...(random.chance(0.1) && { event_id: `id-${random.int(0, 2 ** 40)}` }),
  }));
}

const quote = (text) => `'${text.replace(/['\\]/g, '\\$&').replace('\0', '\\0')}'`;
const iso = (time) => new Date(time).toISOString();
const plain = (time) => iso(time).slice(0, 19).replace('T', ' ');
export const ZONES = ['Pacific/Kiritimati', 'America/Los_Angeles', 'Asia/Kathmandu', 'UTC'];
export const COMPARISONS = ['=', '=', '!=', '<', '<=', '>', '>='];

export function dateConstant(random, time) {
  return random.oneOf(
    () => quote(iso(time).slice(0, 10)),
    () => `toDate('${iso(time).slice(0, 10)}')`,
    () => `today() - ${random.int(0, 9)}`,
    () => 'yesterday()',
    () => `toDate(now() - INTERVAL ${random.int(0, 200)} HOUR)`,
    () => `toStartOfMonth(now() - INTERVAL ${random.int(0, 2)} MONTH)`,
    () => `toMonday(today())`,
  );
}

export function timeConstant(random, time) {
  return random.oneOf(
    () => quote(plain(time)),
    () => quote(iso(time)),
    () => quote(`${iso(time + 2 * 3_600_000).slice(0, 19)}+02:00`),
    () => `toDateTime('${plain(time)}')`,
    () => `toDateTime('${plain(time)}', '${random.pick(ZONES)}')`,
    () => `toDateTime(${Math.floor(time / 1000)})`,
    () => `toDateTime64('${iso(time).slice(0, 23)}${random.pick(['', '4'])}', ${random.pick([3, 6])})`,
    () => `now() - INTERVAL ${random.int(0, 9)} DAY`,
    () => `now() - ${random.int(0, 20) * 43_200}`,
    () => `toStartOfDay(now() - INTERVAL ${random.int(0, 9)} DAY)`,
    () => `toStartOfHour(now()) - INTERVAL '${random.int(0, 99)}' HOUR`,
    () => `today() - INTERVAL ${random.int(0, 99)} HOUR`,
    () => `subtractDays(now(), ${random.int(0, 9)})`,
    () => dateConstant(random, time),
  );
}

/** An expression of a column, and a maker of constants that it can be compared with. */
function subject(random, column) {
  const time = () => column(random.pick(['timestamp', 'timestamp', 'at_time', '_timestamp_ms']));
  const timeOrDate = (when) =>
    random.chance(0.7) ? dateConstant(random, when) : `toDateTime('${plain(when)}', '${random.pick(ZONES)}')`;
  const when = (make) => () => make(instant(random));
  const anyTime = when((at) => timeConstant(random, at));
  const text = (values) => () => {
    const value = random.pick(values);
    return random.pick([
      quote(value),
      quote(value),
      quote(value),
      `concat(${quote(value)}, '')`,
      `toFixedString(${quote(value)}, 12)`,
    ]);
  };
  return random.oneOf(
    () => [column(random.pick(['namespace', 'dataset', 'tenant'])), text([...NAMESPACES, 'b', 'team', ''])],
    () => [column(random.pick(['index1', 'customer'])), text([...INDEXES, 'aa', '\uffff'])],
    () => [time(), anyTime],
    () => [time(), anyTime],
    () => [column('timestamp'), when((at) => String(random.chance(0.7) ? Math.floor(at / 1000) : at / 1000))],
    () => [`toDate(${time()})`, when(timeOrDate)],
    () => [`toDate(${time()}, '${random.pick(ZONES)}')`, when(timeOrDate)],
    () => [
      `${random.pick(['toStartOfMonth', 'toStartOfQuarter', 'toStartOfYear'])}(${time()})`,
      when(timeOrDate),
    ],
    () => [
      `${random.pick(['toStartOfDay', 'toStartOfHour', 'toStartOfMinute', 'toStartOfTenMinutes', 'toDateTime'])}(${time()})`,
      anyTime,
    ],
    () => [
      `toStartOfInterval(${time()}, INTERVAL ${random.pick(['1 DAY', '6 HOUR', '7 HOUR', '90 MINUTE', '30 SECOND', '2 DAY'])})`,
      anyTime,
    ],
    () => [`toYYYYMMDD(${time()})`, when((at) => iso(at).slice(0, 10).replaceAll('-', ''))],
    () => [`toYYYYMM(toDate(${time()}))`, when((at) => iso(at).slice(0, 7).replace('-', ''))],
    () => [`toUnixTimestamp(${time()})`, when((at) => String(Math.floor(at / 1000)))],
    () => [`toUnixTimestamp64Milli(${column('_timestamp_ms')})`, when(String)],
    () => [column('cost'), () => String(random.int(-3, 3))],
  );
}

export function generateCondition(random, column = (name) => name, depth = random.int(0, 3)) {
  if (depth > 0) {
    const operand = () => `(${generateCondition(random, column, random.int(0, depth - 1))})`;
    return random.oneOf(
      () => random.times(2, 3, operand).join(' AND '),
      () => random.times(2, 3, operand).join(' OR '),
      () => `NOT ${operand()}`,
    );
  }
  if (random.chance(0.08)) {
    const text = column(random.pick(['namespace', 'index1']));
    const start = random.pick(['a', 'team-', 'z', 'é', '']);
    const like = `${text} ${random.pick(['LIKE', 'NOT LIKE', 'ILIKE'])} '${start}${random.pick(['%', '_', '', '\\\\%'])}'`;
    return random.pick([
      like,
      `startsWith(${text}, '${start}')`,
      `has(['a', 'B'], ${text})`,
      `${text} = NULL`,
      '0',
      'true',
    ]);
  }
  const [value, constant] = subject(random, column);
  const not = random.pick(['', '', 'NOT ']);
  return random.oneOf(
    () => `${value} ${random.pick(COMPARISONS)} ${constant()}`,
    () => `${value} ${random.pick(COMPARISONS)} ${constant()}`,
    () => `${constant()} ${random.pick(COMPARISONS)} ${value}`,
    () => `${value} ${not}BETWEEN ${constant()} AND ${constant()}`,
    () =>
      `${value} ${not}IN (${random.times(1, 3, constant).join(', ')}${random.chance(0.1) ? ', NULL' : ''})`,
  );
}

const TOTALS = 'count() AS n, sum(double1) AS total';

/** Each has one right answer, whatever the order in which rows are read. */
export function generateQuery(random, namespaces = NAMESPACES) {
  const table = () => (random.chance(0.6) ? '_all' : `"${random.pick(namespaces)}"`);
  const where = () => generateCondition(random);
  const of = (alias) => generateCondition(random, (name) => `${alias}.${name}`, random.int(0, 1));
  const join = () => random.pick(['JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN']);
  const day = () => quote(iso(instant(random)).slice(0, 10));
  return random.oneOf(
    () => `SELECT ${TOTALS} FROM ${table()} WHERE ${where()}`,
    () =>
      `SELECT namespace, toDate(timestamp) AS d, ${TOTALS}, sum(_sample_interval) FROM ${table()} WHERE ${where()} GROUP BY namespace, d ORDER BY namespace, d`,
    () =>
      `SELECT dataset, customer, timestamp, _timestamp_ms, path, blob20, cost, double1, double20, event_id, _sample_interval FROM ${table()} WHERE ${where()} ORDER BY ALL LIMIT 40`,
    () =>
      `SELECT index1, uniqExact(path), sumIf(cost, cost > 0), quantileExact(0.5)(double1) FROM ${table()} WHERE ${where()} GROUP BY index1 HAVING count() > 1 ORDER BY index1`,
    () =>
      `SELECT index1, double1, sum(double1) OVER (PARTITION BY index1 ORDER BY double1) FROM ${table()} WHERE ${where()} ORDER BY 1, 2 LIMIT 2 BY index1`,
    () =>
      `SELECT * FROM (SELECT 1 AS side, ${TOTALS} FROM ${table()} WHERE ${where()} UNION ALL SELECT 2, ${TOTALS} FROM ${table()} WHERE ${where()}) ORDER BY side`,
    () =>
      `SELECT ${TOTALS} FROM ${table()} WHERE index1 IN (SELECT index1 FROM ${table()} WHERE ${where()}) AND (${where()})`,
    () =>
      `SELECT count(), sum(l.double1), sum(r.double1) FROM ${table()} AS l ${join()} ${table()} AS r ON l.index1 = r.index1 AND (${of(random.pick(['l', 'r']))}) WHERE (${of('l')}) ${random.pick(['AND', 'AND', 'OR'])} (${of('r')})`,
    () =>
      `SELECT count(), sum(l.double1) FROM ${table()} AS l ${random.pick(['LEFT SEMI', 'LEFT ANTI'])} JOIN ${table()} AS r ON l.double1 = r.double1 AND (${of('r')}) WHERE ${where()}`,
    () =>
      `SELECT count(), sum(l.double1) FROM ${table()} AS l ${join()} ${table()} AS r USING (index1) WHERE ${where()}`,
    () =>
      `SELECT timestamp + INTERVAL 3 DAY AS timestamp, ${TOTALS} FROM ${table()} WHERE ${where()} GROUP BY timestamp ORDER BY timestamp`,
    () =>
      `SELECT toStartOfDay(timestamp) AS timestamp, ${TOTALS} FROM ${table()} WHERE ${where()} GROUP BY timestamp ORDER BY timestamp`,
    () =>
      `SELECT index1 AS namespace, ${TOTALS} FROM ${table()} WHERE namespace ${random.pick(COMPARISONS)} 'ab' GROUP BY namespace ORDER BY namespace`,
    () =>
      `SELECT ${TOTALS} FROM ${table()} ARRAY JOIN ['a', 'b'] AS index1 WHERE index1 ${random.pick(COMPARISONS)} 'b'`,
    () => `SELECT ${TOTALS} FROM ${table()} WHERE arrayExists(namespace -> namespace = 'a', [index1])`,
    () =>
      `WITH toDateTime(${day()}) AS since, ['a', 'B'] AS few, picked AS (SELECT double1 FROM ${table()} WHERE timestamp >= since AND namespace IN few) SELECT ${TOTALS} FROM picked`,
    () =>
      `WITH 'a' AS index1 SELECT ${TOTALS} FROM (SELECT double1 FROM ${table()} WHERE index1 ${random.pick(COMPARISONS)} 'b')`,
  );
}

/** Plain ClickHouse has the real time, so it is told the store's. */
export function withClockAt(sql, nowMs) {
  return sql
    .replaceAll('now()', `toDateTime(${Math.floor(nowMs / 1000)})`)
    .replaceAll('today()', `toDate('${iso(nowMs).slice(0, 10)}')`)
    .replaceAll('yesterday()', `toDate('${iso(nowMs - DAY).slice(0, 10)}')`);
}
