/** Each format's fast path against its slow path, which is what is left when the RowSink takes no row. */
import { afterEach, expect, test } from 'vitest';
import { changeColumns } from '../../src/base/model/column-editor.js';
import { EMPTY_SCHEMA } from '../../src/base/model/schema.js';
import { addArrow } from '../../src/formats/arrow/arrow-rows.js';
import { bodyOf, decodeBatch } from '../../src/formats/decode-batch.js';
import { RowSink } from '../../src/formats/row-sink.js';
import { TallyhouseError } from '../../src/index.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { DAY, NOW } from '../support/store.js';
import { lower } from '../support/thresholds.js';
import { arrowStream, binary, delimited, jsonObjects, native, rowBinary } from './encodings.js';

const seed = seedFor('row sink');

// In each list of values the first three are the usual ones.
const texts = (...values) => ({ type: 'String', values });
const TEXT = texts(
  ...[
    'a',
    'é😀',
    'seventeen-letters',
    '',
    ' a ',
    'a,b',
    'a"b',
    'a\\b',
    'a\tb',
    'a\nb',
    '\\N',
    '007',
    '5',
    'true',
  ],
  ...['\ufeffa', 'NULL', '2026-03-10 11:00:00', 'y'.repeat(257), 'z'.repeat(17_000)],
);
const NUMBERS = [
  { type: 'Float64', values: [0, 7, 19.99, -0, -1, 1.234, 1e21, 0.1 + 0.2, 2 ** 53, Number.NaN, 1 / 0] },
  { type: 'Float32', values: [1, 0.1, 3] },
  { type: 'Int16', values: [1, 200, 0, -3] },
  { type: 'Int64', values: [1, 2 ** 40, 0, -1, 2n ** 53n + 1n, -(2n ** 63n)] },
  { type: 'UInt64', values: [1, 2, 3, 2n ** 64n - 1n] },
  texts(
    '1',
    '25',
    '2.5',
    '',
    '1,234',
    '1.234',
    '1,5',
    '-0',
    '01',
    '+1',
    '1e3',
    ' 1',
    '12345678901234567',
    'x',
  ),
];
const DATES = [NOW, NOW - 1, NOW - DAY, NOW + 2 * DAY, NOW - 400 * DAY, 0, -1, 5e10].map(
  (ms) => new Date(ms),
);
const TIMES = [
  { type: 'DateTime64(3)', values: DATES },
  { type: 'DateTime64(6)', values: DATES },
  { type: 'Int64', values: [NOW, NOW / 1000, NOW - DAY, NOW * 1000, 5, 0, 1e8, 1e11 - 1, 1e12] },
  texts(
    ...[
      '2026-03-10T11:00:00Z',
      '2026-03-10 11:00:00.5',
      '2026-03-10T11:00:00.123456+01:00',
      '',
      '2026-03-10',
    ],
    ...[
      '2026-03-10T11:00:00',
      '2026-03-10 11:00:00Z',
      '2026-02-30 00:00:00',
      '1970-01-01 00:00:00',
      `${NOW}`,
    ],
    ...[
      '1972-01-01T00:00:00Z',
      '9999-12-31T23:59:59-23:59',
      '03/04/2026',
      `${NOW / 1000}.5`,
      '0001-01-01 00:00:00',
    ],
  ),
];
const BOOLEANS = [
  { type: 'Bool', values: [true, false] },
  texts('true', 'false', '1', '0', 'TRUE', 'no', '2'),
];
const LIST = { type: 'Array(String)', values: [['a'], ['é', ''], []] };
const OBJECT = { type: 'Map(String, String)', values: [{ in: 'a', out: 'b' }, { in: '1' }, {}] };
const ANY = [TEXT, ...NUMBERS, ...TIMES, ...BOOLEANS, LIST, OBJECT];
const NAMESPACE = texts('web', 'typed', 'new', 'other', '', 'no good', 'é');

/** The kinds of values that a column usually has, by its name. */
const KINDS = {
  dataset: [NAMESPACE],
  file_namespace: [TEXT],
  labels: [OBJECT],
  timestamp: TIMES,
  Timestamp: TIMES,
  ts: TIMES,
  _timestamp_ms: TIMES,
  seen: TIMES,
  index1: [TEXT],
  event_id: [TEXT],
  blob1: [TEXT],
  blob2: [TEXT],
  path: [TEXT],
  Path: [TEXT],
  note: [TEXT],
  _id: [TEXT],
  'usage.in': [TEXT],
  _sample_interval: NUMBERS,
  double1: NUMBERS,
  bytes: NUMBERS,
  cost: NUMBERS,
  id: NUMBERS,
  flag: BOOLEANS,
  tags: [LIST],
  blobs: [LIST],
  usage: [OBJECT],
};

const TYPES = { path: 'text', note: 'text', cost: 'number', id: 'integer', flag: 'boolean', seen: 'time' };
const withColumns = (columns, use) => ({
  ...EMPTY_SCHEMA,
  ...changeColumns(EMPTY_SCHEMA, Object.entries(columns), use),
});
const SCHEMAS = {
  web: withColumns(
    { ...TYPES, path: 'blob2', bytes: 'double1', ts: 'timestamp', file_namespace: 'text' },
    'suggest',
  ),
  typed: {
    ...withColumns({ ...TYPES, bytes: 'number', usage: 'text', 'labels.in': 'text' }, 'declare'),
    retention: '30d',
  },
};

function makeTable(random, hasNamespaces) {
  const rows = random.int(1, 25);
  const oddness = random.pick([0, 0.05, 0.3]);
  const names = new Set(random.times(1, 4, () => random.pick(Object.keys(KINDS))));
  const columns = [...names].map((name) => ({
    name,
    ...random.pick(random.chance(0.1) ? ANY : KINDS[name]),
  }));
  if (hasNamespaces) columns.splice(random.int(0, columns.length), 0, { name: 'namespace', ...NAMESPACE });
  return columns.map(({ name, type, values }) => ({
    name,
    type,
    isDictionary: random.chance(0.3),
    values: random.times(rows, rows, () => {
      if (!random.chance(oddness)) return random.pick(values.slice(0, 3));
      return random.chance(0.2) ? null : random.pick(values);
    }),
  }));
}

const csv = (columns, random) =>
  delimited(
    columns,
    ',',
    (text) => {
      if (text === null) return random.pick(['', '\\N']);
      return /[",\n]/.test(text) || random.chance(0.1) ? `"${text.replaceAll('"', '""')}"` : text;
    },
    random.pick(['\n', '\r\n']),
  );
const tsv = (columns) =>
  delimited(columns, '\t', (text) => (text === null ? '\\N' : JSON.stringify(text).slice(1, -1)));
const ndjson = (columns) => jsonObjects(columns).join('\n');
/** The second has its columns in another order. */
const inTwoBlocks = (encode) => (columns) => {
  const cut = (start, end) =>
    columns.map((column) => ({ ...column, values: column.values.slice(start, end) }));
  return columns[0].values.length < 10
    ? encode(columns)
    : Buffer.concat([encode(cut(0, 7)), encode(cut(7).reverse())]);
};
const READINGS = [{}, {}, {}, { decimal: 'comma' }, { decimal: 'point' }, { timezone: 'Asia/Tokyo' }];

const DOORS = {
  NDJSON: { encode: ndjson, format: 'json' },
  'a JSON array': { encode: (columns) => `[${jsonObjects(columns).join(',\n ')}]`, format: 'json' },
  'JSON back to back': { encode: (columns) => jsonObjects(columns).join(''), format: 'json' },
  CSV: { encode: csv, format: 'csv', readings: READINGS },
  TSV: { encode: tsv, format: 'tsv', readings: READINGS },
  Arrow: { encode: arrowStream, format: 'arrow' },
  // Its encoder refuses a key that a row has twice.
  binary: {
    encode: (columns) => binary(columns.filter(({ name }) => name !== 'usage.in')),
    format: 'binary',
  },
  'INSERT JSONEachRow': { encode: ndjson, format: 'json', insert: 'JSONEachRow' },
  'INSERT CSV': { encode: csv, format: 'json', insert: 'CSVWithNames' },
  'INSERT TabSeparated': { encode: tsv, format: 'json', insert: 'TabSeparatedWithNames' },
  'INSERT Native': { encode: inTwoBlocks(native), format: 'json', insert: 'Native' },
  'INSERT RowBinary': { encode: rowBinary, format: 'json', insert: 'RowBinaryWithNamesAndTypes' },
  'INSERT Arrow': { encode: arrowStream, format: 'arrow', insert: 'ArrowStream' },
};

function makeWrite(random, { encode, format, insert, readings = [{}] }) {
  const namespace = random.pick([undefined, undefined, 'web', 'typed', 'new']);
  const columns = makeTable(random, namespace === undefined || random.chance(insert ? 0.3 : 0.1));
  const bytes = Buffer.from(encode(columns, random));
  if (random.chance(0.15))
    bytes[random.int(bytes.length >> 1, bytes.length - 1)] = random.pick([
      0xff,
      ...Buffer.from('\0",\\\n 0'),
    ]);
  const options = {
    nowMs: NOW,
    namespace,
    skipsBadRows: random.chance(0.7),
    namesNewKeys: random.chance(0.7),
    writable: random.chance(0.05) ? ['web', 'typed'] : undefined,
    index: random.chance(0.15) ? 'a' : undefined,
    insert: insert && { format: insert, columns: undefined, skipsUnknownKeys: random.chance(0.3) },
  };
  return { columns, body: bodyOf(bytes, format, random.pick(readings)), options };
}

/** A bad row may open its namespace on one path only, which changes their order. */
const byNamespace = (a, b) => a.namespace.localeCompare(b.namespace);

function outcomeOf({ body, options }) {
  const loaded = body.format === 'arrow' ? { addBody: addArrow } : undefined;
  try {
    const { namespaces, newColumns, notes, ...rest } = decodeBatch(
      body,
      options,
      (name) => SCHEMAS[name] ?? EMPTY_SCHEMA,
      loaded,
    );
    // Buffers are slow to compare.
    const inHex = (block) => ({ ...block, data: block.data.toString('hex') });
    return {
      ...rest,
      notes: notes.toSorted(),
      newColumns: newColumns.toSorted(byNamespace),
      namespaces: namespaces
        .toSorted(byNamespace)
        .map(({ schema: _, blocks, ...rows }) => ({ ...rows, blocks: blocks.map(inHex) })),
    };
  } catch (error) {
    if (!(error instanceof TallyhouseError)) throw error;
    return { type: error.type, message: error.message, details: error.details };
  }
}

const { findDraft, endRow } = RowSink.prototype;
afterEach(() => Object.assign(RowSink.prototype, { findDraft, endRow }));

/** Also counts the rows that the sink takes. */
function decodeQuickly(write) {
  let taken = 0;
  Object.assign(RowSink.prototype, {
    findDraft,
    endRow() {
      const isTaken = endRow.call(this);
      if (isTaken) taken++;
      return isTaken;
    },
  });
  return { outcome: outcomeOf(write), taken };
}

function decodeSlowly(write) {
  Object.assign(RowSink.prototype, { findDraft: () => undefined, endRow: () => false });
  return outcomeOf(write);
}

test.each(Object.keys(DOORS))(
  '%s gives the same bytes, columns, notes and refusals on either path',
  { timeout: scaled(60_000) },
  (door) => {
    lower({
      'arrow-cells CHECKED_BYTES_PER_ROW': 8,
      'column-feed RUN_CELLS_MAX': 24,
      'name-table PROBES_MAX': 1,
      'plain-bytes FRACTION_DIGITS_MAX': 4,
    });
    const random = new Random(seed);
    const runs = scaled(200);
    let quickRows = 0;
    let refusals = 0;
    for (let run = 0; run < runs; run++) {
      const write = makeWrite(random, DOORS[door]);
      const { outcome, taken } = decodeQuickly(write);
      const kinds = write.columns.map(({ name, type }) => `${name} ${type}`);
      expect(outcome, `run ${run}: ${kinds}; ${JSON.stringify(write.options)}`).toEqual(decodeSlowly(write));
      quickRows += taken;
      refusals += outcome.skipped ?? 1;
    }
    expect(quickRows).toBeGreaterThan(2 * runs);
    expect(refusals).toBeGreaterThan(runs / 2);
  },
);

test.each(Object.keys(DOORS))('%s takes usual rows on the fast path, from the first on', (door) => {
  const { encode, format, insert } = DOORS[door];
  const columns = [
    { name: 'path', type: 'String', values: ['/a', '/é', '/c'] },
    { name: 'namespace', type: 'String', values: ['web', 'typed', 'web'] },
    { name: 'timestamp', type: 'DateTime64(3)', values: DATES.slice(0, 3) },
    { name: 'event_id', type: 'String', values: ['x', 'y', 'z'] },
    { name: 'cost', type: 'Float64', values: [1, 0, 25] },
    { name: 'id', type: 'Int64', values: [1, 2, 3] },
    { name: 'flag', type: 'Bool', values: [true, false, true] },
  ];
  const { outcome, taken } = decodeQuickly({
    body: bodyOf(Buffer.from(encode(columns, new Random(seed))), format),
    options: { nowMs: NOW, insert: insert && { format: insert } },
  });
  expect([outcome.rows, taken]).toEqual([3, 3]);
});
