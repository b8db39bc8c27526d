/** Queries whose conditions lie away from their tables, with the traps that must stop a bound on its way. */
import { COMPARISONS, dateConstant, generateCondition, instant, timeConstant, ZONES } from './generate.js';

const TOTALS = 'count() AS n, sum(double1) AS total';
const COLUMNS = 'namespace, index1, timestamp, _timestamp_ms, double1';

const tableOf = (random, namespaces) => (random.chance(0.4) ? '_all' : `"${random.pick(namespaces)}"`);

/** An expression of the time, and a maker of constants for it. */
function timeView(random, column) {
  const zone = () => `'${random.pick(ZONES)}'`;
  const plain = () => column(random.pick(['timestamp', 'timestamp', '_timestamp_ms']));
  const time = () =>
    random.chance(0.5)
      ? plain()
      : random.oneOf(
          () => `toTimeZone(${time()}, ${zone()})`,
          () => `toDateTime(${time()}, ${zone()})`,
          () => `toDateTime64(${time()}, ${random.pick([0, 1, 3, 3, 6])})`,
          () =>
            `CAST(${time()} AS ${random.pick(['DateTime', 'DateTime64(3)', 'Nullable(DateTime)', 'TIMESTAMP'])})`,
          () =>
            `(${time()} ${random.pick('+-')} ${random.pick(['3600', 'INTERVAL 1 DAY', 'INTERVAL 90 MINUTE'])})`,
          () =>
            `${random.pick(['toStartOfDay', 'toStartOfHour'])}(${time()}${random.pick(['', `, ${zone()}`])})`,
          () => `toStartOfInterval(${time()}, INTERVAL 6 HOUR, ${zone()})`,
          () => `date_trunc('${random.pick(['second', 'minute', 'hour', 'DAY'])}', ${time()})`,
        );
  const date = () =>
    random.oneOf(
      () => `toDate(${time()})`,
      () => `CAST(${time()} AS ${random.pick(['Date', 'date', 'Nullable(Date)'])})`,
      () => `${random.pick(['toMonday', 'toStartOfWeek', 'toStartOfMonth'])}(${time()})`,
      () => `toStartOfWeek(${time()}, ${random.int(0, 3)})`,
      () => `date_trunc('${random.pick(['week', 'month'])}', ${time()})`,
      () => `(toDate(${time()}) ${random.pick('+-')} ${random.pick(['2', 'INTERVAL 1 WEEK'])})`,
    );
  const anyTime = () => timeConstant(random, instant(random));
  const seconds = () => Math.floor(instant(random) / 1000);
  const [unit, perDay] = random.pick([
    ['day', 1],
    ['hour', 24],
    ['week', 0.2],
    ['second', 86_400],
  ]);
  const difference = random.pick(['dateDiff', 'age']);
  const units = () => Math.round(random.int(0, 10) * perDay);
  return random.oneOf(
    () => [time(), anyTime],
    () => [time(), anyTime],
    () => [date(), () => (random.chance(0.8) ? dateConstant(random, instant(random)) : anyTime())],
    () => [
      `formatDateTime(${time()}, '%F')`,
      () => `'${new Date(instant(random)).toISOString().slice(0, 10)}'`,
    ],
    () => [`toUnixTimestamp(${time()}) * 1000`, () => instant(random)],
    () => [`intDiv(toUInt32(${time()}), 3600) * 3600 - 1`, () => seconds() - 1],
    () => [`toUnixTimestamp(${time()}) / 60`, () => seconds() / 60],
    () => [`now() - ${time()}`, () => random.int(0, 20) * 43_200],
    () => [
      `${difference}('${unit}', ${random.oneOf(time, date)}, ${random.pick(['now()', 'today()'])})`,
      units,
    ],
    () => [`${difference}('${unit}', now(), ${time()})`, () => -units()],
  );
}

function timeCondition(random, column = (name) => name) {
  const [value, constant] = timeView(random, column);
  const comparison = random.pick(COMPARISONS);
  return random.oneOf(
    () => `${value} ${comparison} ${constant()}`,
    () => `${value} ${comparison} (SELECT ${constant()})`,
    () => `NOT (${constant()} ${comparison} ${value})`,
    () => `${value} ${random.pick(['IN', 'NOT IN'])} (${constant()}, ${constant()})`,
  );
}

function nameCondition(random, column = (name) => name) {
  const name = column('namespace');
  const index = column('index1');
  const text = () => random.pick(["'a'", "'ab'", "'B'", "'b'", "''", 'NULL']);
  const condition = random.oneOf(
    () => `lower(${name}) ${random.pick(COMPARISONS)} ${text()}`,
    () => `${name} ${random.pick(['LIKE', 'ILIKE', 'NOT LIKE'])} '${random.pick(['%b', 'a_', 'a%b', 'b'])}'`,
    () => `match(${name}, '^(a|B)$')`,
    () => `nullIf(${name}, ${text()}) = ${text()}`,
    () => `length(${name}) - 1`,
    () => `${name} ${random.pick(['IN', 'NOT IN'])} (SELECT ${text()})`,
    () => `(${name}, ${index}) ${random.pick(COMPARISONS)} (${text()}, ${text()})`,
    () => `(${name}, ${index}) IN (${random.times(1, 3, () => `(${text()}, ${text()})`)})`,
    () => `if(${text()} = ${text()}, ${random.int(0, 1)}, ${name} = ${text()})`,
    () => `${text()} IN (${text()}, ${text()}) OR ${name} = ${text()}`,
    () => `endsWith(${name}, 'b') OR ${index} = ${text()}`,
  );
  return random.chance(0.3) ? `NOT (${condition})` : condition;
}

/** It names only COLUMNS, and keeps a fair share of the rows. */
function condition(random, column = (name) => name) {
  const own = {
    at_time: 'timestamp',
    dataset: 'namespace',
    tenant: 'namespace',
    customer: 'index1',
    cost: 'double1',
  };
  const plain = () =>
    `${column('timestamp')} ${random.pick(['<', '>='])} now() - INTERVAL ${random.int(1, 9)} DAY`;
  return `(${random.oneOf(
    plain,
    plain,
    () => `${column('index1')} ${random.pick(COMPARISONS)} '${random.pick(['', 'a', 'b'])}'`,
    () => timeCondition(random, column),
    () => nameCondition(random, column),
    () => generateCondition(random, (name) => column(own[name] ?? name), random.int(0, 1)),
  )})`;
}

const rowsQuery = (random, namespaces, depth) => random.oneOf(...rowsQueries(random, namespaces, depth));

/** A maker for each kind of query that gives COLUMNS. */
function rowsQueries(random, namespaces, depth) {
  const from = () =>
    depth === 0 ? tableOf(random, namespaces) : `(${rowsQuery(random, namespaces, depth - 1)})`;
  const having = (name, value) => COLUMNS.replace(new RegExp(`\\b${name}\\b`), `${value} AS ${name}`);
  const plain = () => `SELECT ${COLUMNS} FROM ${from()}`;
  const grouped =
    'SELECT namespace, index1, timestamp, max(t._timestamp_ms) AS _timestamp_ms, sum(t.double1) AS double1';
  const shifted = [
    'timestamp + INTERVAL 3 DAY',
    'toStartOfDay(timestamp)',
    "toTimeZone(timestamp, 'Pacific/Kiritimati')",
  ];
  const operator = random.pick(['UNION ALL', 'UNION ALL', 'UNION DISTINCT', 'EXCEPT', 'INTERSECT']);
  return [
    plain,
    () => (depth === 0 ? plain() : `SELECT * FROM ${from()}`),
    () => `${plain()} WHERE ${condition(random)}`,
    () => `SELECT ${having('timestamp', random.pick(shifted))} FROM ${from()}`,
    () => `SELECT ${having('timestamp', 'nullIf(timestamp, toStartOfDay(timestamp))')} FROM ${from()}`,
    () =>
      `SELECT t.index1 AS namespace, t.namespace AS index1, timestamp, _timestamp_ms, double1 FROM ${from()} AS t`,
    () => `SELECT ${having('namespace', random.pick(["'a'", 'upper(namespace)']))} FROM ${from()}`,
    () => `SELECT DISTINCT ${having('double1', '1')} FROM ${from()}`,
    ...[
      'namespace, index1, timestamp',
      'ROLLUP(timestamp, namespace, index1)',
      'CUBE(namespace, index1, timestamp)',
    ].map((keys) => () => `${grouped} FROM ${from()} AS t GROUP BY ${keys}`),
    ...['LIMIT 30', 'LIMIT 99 OFFSET 9', 'LIMIT 2 BY index1'].map(
      (limit) => () => `${plain()} ORDER BY ${COLUMNS} ${limit}`,
    ),
    () => `SELECT ${having('double1', 'count() OVER (PARTITION BY index1)')} FROM ${from()}`,
    () => `WITH count() OVER () AS place SELECT * FROM (SELECT ${having('double1', 'place')} FROM ${from()})`,
    () => `${plain()} ARRAY JOIN ['a', 'b'] AS index1`,
    () => `${plain()} ${operator} ${plain()} WHERE ${condition(random)}`,
    () => `${plain()} ${operator} SELECT index1, namespace, timestamp, _timestamp_ms, double1 FROM ${from()}`,
    () => `${plain()} UNION ALL SELECT namespace, index1, _timestamp_ms, timestamp, double1 FROM ${from()}`,
    () => `SELECT ${COLUMNS.replace(/\w+/g, `${random.pick('lr')}.$& AS $&`)} FROM ${joined(random, from)}`,
  ];
}

function joined(random, from) {
  const kind = random.pick(['', '', 'LEFT', 'LEFT', 'LEFT', 'RIGHT', 'FULL', 'LEFT ANTI']);
  const time = (side) => `${side}.${random.pick(['timestamp', 'timestamp', '_timestamp_ms'])}`;
  const on = random.oneOf(
    () => 'l.index1 = r.index1',
    () => 'l.index1 = r.namespace',
    () => 'r.namespace = l.namespace AND l.timestamp = r.timestamp',
    () => `l.index1 = r.index1 AND ${time('l')} ${random.pick(COMPARISONS)} ${time('r')}`,
    () => `l.index1 = r.index1 AND ${conditionOf(random, random.pick('lr'))}`,
  );
  return `${from()} AS l ${kind} JOIN ${from()} AS r ON ${on}`;
}

const conditionOf = (random, table) => condition(random, (name) => `${table}.${name}`);

function nested(random, namespaces) {
  const rows = rowsQuery(random, namespaces, random.pick([0, 0, 1]));
  const where = () => condition(random);
  return random.oneOf(
    () => `SELECT ${TOTALS} FROM (${rows}) WHERE ${where()}`,
    () => `SELECT ${TOTALS} FROM (${rows}) AS v WHERE ${conditionOf(random, 'v')}`,
    () =>
      `SELECT timestamp - INTERVAL 2 DAY AS timestamp, ${TOTALS} FROM (${rows}) WHERE ${where()} GROUP BY timestamp ORDER BY ALL`,
    () =>
      `SELECT toDate(timestamp) AS d, ${TOTALS} FROM (${rows}) GROUP BY d ${random.pick(['', '', 'WITH TOTALS'])} HAVING d > today() - ${random.int(1, 9)} ORDER BY d`,
    () =>
      `WITH c AS (${rows}) SELECT ${TOTALS}, (SELECT count() FROM c WHERE ${where()}) FROM c WHERE ${where()}`,
    () =>
      `WITH c AS (${rows}) SELECT ${TOTALS} FROM c WHERE ${where()} AND index1 IN (SELECT min(index1) FROM c)`,
    () =>
      `WITH 'a' AS index1, now() AS timestamp SELECT ${TOTALS} FROM (SELECT * FROM (${rows}) WHERE ${where()})`,
  );
}

/** Chance seldom puts one trap under a condition that springs it. So each comes in turn, under bounds of all three kinds. */
function eachSubquery(random, namespaces, run) {
  const makers = rowsQueries(random, namespaces, 0);
  const where =
    Math.floor(run / makers.length) % 2 === 0
      ? "timestamp >= now() - INTERVAL 6 DAY AND index1 != 'b' AND namespace != 'ab'"
      : "timestamp < now() - INTERVAL 3 DAY AND index1 < 'b' AND namespace != 'B'";
  return `SELECT ${TOTALS} FROM (${makers[run % makers.length]()}) WHERE ${where}`;
}

/** Texts and dates are read in the zone of the time beside them. */
function inZones(random) {
  const zone = `'${random.pick(ZONES)}'`;
  const time = random.pick([
    `toTimeZone(timestamp, ${zone})`,
    `toDateTime64(_timestamp_ms, 3, ${zone})`,
    `toStartOfHour(timestamp, ${zone})`,
    `toStartOfDay(timestamp, ${zone})`,
    `toDate(timestamp, ${zone})`,
  ]);
  const constant = () => random.pick([dateConstant, timeConstant])(random, instant(random));
  return `SELECT ${TOTALS} FROM _all WHERE ${time} ${random.pick(['<', '>='])} ${constant()}`;
}

function join(random, namespaces) {
  const table = () =>
    random.chance(0.7) ? tableOf(random, namespaces) : `(${rowsQuery(random, namespaces, 0)})`;
  const sums = 'count(), sum(l.double1), sum(r.double1)';
  const sides = () =>
    random
      .times(1, 2, () => conditionOf(random, random.pick('lr')))
      .join(random.pick([' AND ', ' AND ', ' OR ']));
  const kind = () => random.pick(['', 'LEFT', 'RIGHT', 'FULL']);
  return random.oneOf(
    () => `SELECT ${sums} FROM ${joined(random, table)} WHERE ${sides()}`,
    () => `SELECT ${sums} FROM ${joined(random, table)} WHERE ${sides()}`,
    () => `SELECT ${sums} FROM ${joined(random, table)} WHERE ${condition(random)}`,
    () =>
      `SELECT ${sums} FROM ${joined(random, table)} ${kind()} JOIN ${table()} AS x ON x.double1 = r.double1 AND ${sides()} WHERE ${conditionOf(random, random.pick('lrx'))}`,
    () =>
      `SELECT ${sums} FROM ${table()} AS l ${kind()} JOIN ${table()} AS r USING (${random.pick(['index1', 'timestamp'])}) WHERE ${random.oneOf(sides, () => condition(random))}`,
    () =>
      `WITH p AS (SELECT now() - INTERVAL ${random.int(1, 9)} DAY AS since) SELECT ${TOTALS} FROM ${table()} AS l ${random.pick([', p', 'LEFT JOIN p ON toDate(l.timestamp) = toDate(p.since)'])} WHERE timestamp >= ${random.pick(['since', 'p.since'])}`,
  );
}

function topRows(random, namespaces) {
  const table = () => tableOf(random, namespaces);
  const where = () => (random.chance(0.5) ? '' : `WHERE ${condition(random)}`);
  const time = () => random.pick(['timestamp', 'timestamp', 'at_time', '_timestamp_ms']);
  const order = () => `ORDER BY ${time()} ${random.pick(['DESC', 'DESC', 'ASC'])}`;
  const limit = () => `LIMIT ${random.int(0, 25)}${random.pick(['', '', ' OFFSET 7'])}`;
  const shift = () => random.pick(['', ' - 2', ' - 86400', ' - INTERVAL 3 DAY', ' + INTERVAL 1 DAY']);
  const latest = () =>
    random.pick([
      `max(${time()})`,
      `max(toDate(${time()}))`,
      `toStartOfDay(max(${time()}))`,
      `min(${time()})`,
    ]);
  return random.oneOf(
    () => `SELECT double1 FROM ${table()} ${where()} ${order()}, double1 ${limit()}`,
    () =>
      `SELECT ${TOTALS} FROM (SELECT double1 FROM ${table()} ${where()} ${order()} LIMIT ${random.int(1, 25)} WITH TIES)`,
    () =>
      `SELECT toStartOfWeek(timestamp) AS timestamp, double1 FROM ${table()} ${order()}, double1 ${limit()}`,
    () =>
      `SELECT double1, ${random.pick(['count() OVER ()', 'arrayJoin(range(length(index1) > 1))'])} FROM ${table()} ${order()}, double1 ${limit()}`,
    () =>
      `SELECT ${latest()}${random.pick(['', '', ', count()', `, ${latest()}`])} FROM ${table()} ${where()}`,
    () =>
      `SELECT ${TOTALS} FROM ${table()} WHERE ${random.pick([time(), `toDate(${time()})`])} ${random.pick(COMPARISONS)} (SELECT ${latest()}${shift()} FROM ${table()} ${where()})${shift()}`,
  );
}

/** Each query has one right answer, whatever the order in which rows are read. */
export const SHAPES = {
  'functions of the time': (random, namespaces) =>
    `SELECT ${TOTALS} FROM "${random.pick(namespaces)}" WHERE ${timeCondition(random)}`,
  'times in other zones': inZones,
  'conditions on the namespace': (random) => `SELECT ${TOTALS} FROM _all WHERE ${nameCondition(random)}`,
  'subqueries, unions and HAVING': nested,
  'each kind of subquery': eachSubquery,
  joins: join,
  'top rows': topRows,
};
