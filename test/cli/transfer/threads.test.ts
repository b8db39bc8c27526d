/** Threads read the plain lines of a large file. An import must send and say the same as with the usual reader alone. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { importSources } from '../../../src/cli/import/import-files.js';
import { withSources } from '../../../src/formats/files/with-sources.js';
import { Random, scaled, seedFor } from '../../support/random.js';
import { referenceEngine } from '../../support/reference.js';
import { failureOf, rowsOf, sharedStore, tempDirectory } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { fileWith, importerFor } from './support.js';

const shared = sharedStore();
const reference = referenceEngine();

/** A few hundred rows then make many pieces, batches and groups. */
function makeSmall(random) {
  lower({
    'reader RECORD_BYTES_MAX': 4096,
    'utf8-transcoder SAMPLE_BYTES': 64,
    'input LARGE_CHUNK_BYTES': random.pick([256, 1024]),
    'read-in-pieces FIRST_PIECE_BYTES': 1,
    'read-in-pieces PIECE_BYTES': random.int(200, 3000),
    'read-in-pieces STEP_BYTES': random.int(50, 500),
    'read-in-pieces PIECES_PER_THREAD': random.int(1, 2),
    'piece-threads THREADS_MAX': 1,
    'survey SAMPLE_ROWS': 1,
    'column-survey WORDS_TRIED_MAX': 3,
    'batches BATCH_ROWS': random.int(10, 100),
    'batches BATCH_LENGTH': random.int(1000, 5000),
    'batches BATCHES_PER_GROUP': random.int(1, 5),
  });
}

const withoutClock = (text) => text.replace(/the time here is \S+/g, '');

/** All that an import sends and says. `skipped` counts the rows that the usual reader did not see. */
async function observe(path, given, hasThreads) {
  const options = { ...given, rejects: given.rejects && join(tempDirectory(), 'rejects') };
  const writes = [];
  let skipped = 0;
  const target = {
    namespace: async () => undefined,
    async write(...call) {
      writes.push(call.map((part) => (part instanceof Uint8Array ? part.toString('latin1') : part)));
      return { accepted: 0 };
    },
  };
  const counting = (lines) => () => {
    const pass = lines.newPass();
    function skip(rows) {
      skipped += rows;
      return pass.skip(rows);
    }
    return { ...pass, skip };
  };
  const result = await withSources([path], options, ([{ lines, ...source }]) =>
    importSources(
      [{ ...source, lines: hasThreads && lines ? { ...lines, newPass: counting(lines) } : undefined }],
      target,
      options,
    ),
  ).then(
    (done) => ({ ...done, namespaces: done.namespaces.toSorted(), notes: done.notes.toSorted() }),
    ({ type, message }) => ({ type, message: withoutClock(message) }),
  );
  const rejects = options.rejects && result.rows > 0 && withoutClock(readFileSync(options.rejects, 'utf8'));
  return { skipped, outcome: { result, writes, rejects } };
}

/** Returns whether threads read most rows in both passes. */
async function expectSame(content, options, label) {
  const path = fileWith(content);
  const usual = await observe(path, options, false);
  const { skipped, outcome } = await observe(path, options, true);
  expect(outcome.result.type, outcome.result.message).not.toBe('internal');
  expect(outcome, `${label} ${JSON.stringify(options)}`).toEqual(usual.outcome);
  return skipped > outcome.result.rows;
}

const ODD_TEXTS = [
  ...['', ' ', ' a ', 'n/a', 'NULL', '\\N', 'true', 'FALSE', '007', '-0', '-5', '+5', '3.1', '3.10', '1.500'],
  ...[
    '1,5',
    '1,500',
    '1e3',
    '12e4',
    '$5',
    '5%',
    '(7)',
    '+15550100',
    '9007199254740993',
    '0.1234567890123456789',
  ],
  ...[
    'Zürich',
    'e\u0301',
    '😀',
    'a "b"',
    '5" disk',
    'a\\tb',
    'a\\',
    'a\nb',
    'a\r\nb',
    'a;b',
    '[1,2]',
    'x'.repeat(300),
  ],
  ...['13/01/2025', '01/13/2025 10:00', '02/03/2025', '2025-01-01', '2025-02-30 10:00:00', '1736000000'],
  ...['2025-01-05T10:00:00', '2025-01-05T10:00:00.123456Z', '2025-03-30 02:30:00', '2025-10-26 02:30:00'],
  ...['1969-12-31T23:59:59Z', '2999-01-01T00:00:00Z', '2025-01-05T10:00:00+05:30'],
];
const ODD_VALUES = [
  null,
  true,
  0,
  -1.5,
  1e21,
  2 ** 53,
  [],
  [1, 2],
  ['a'],
  [null],
  [{ a: 1 }],
  {},
  { b: 1 },
  '\ud800',
];

const isoTime = (random) => new Date(Date.UTC(2025, 0, 1) + random.int(0, 2e9)).toISOString();
const TIMES = [
  isoTime,
  isoTime,
  (random) => isoTime(random).slice(0, 19),
  (random) => isoTime(random).slice(0, 19).replace('T', ' '),
  (random) => isoTime(random).replace('Z', '-08:00'),
  (random) => isoTime(random).replace(/^(\d+)-(\d+)-(\d+)T(.{5}).*/, '$3/$2/$1 $4'),
  (random) => Date.parse(isoTime(random)),
  (random) => Math.floor(Date.parse(isoTime(random)) / 1000),
];
const VALUES = [
  isoTime,
  (random) => isoTime(random).slice(0, 19).replace('T', ' '),
  (random) => random.int(0, 99_999),
  (random) => random.int(-500, 500) / 100,
  (random) => random.int(0, 50) / 10,
  (random) => `${random.int(0, 99)},${random.int(10, 99)}`,
  (random) => random.chance(0.5),
  (random) => random.pick(['GET', 'POST', '/a b', 'São Paulo', '']),
  (random) => `user-${random.int(0, 999)}`,
];

/** Columns that each hold one kind of value, but for a few odd cells. */
function makeTable(random, odd) {
  const makers = [
    random.pick(TIMES),
    () => random.pick(['a', 'b', 7]),
    ...random.times(1, 5, () => random.pick(VALUES)),
  ];
  const header = makers.map((_, at) => ['time', 'team'][at] ?? `c${at}`);
  const rows = random.times(200, 400, () => makers.map((make) => make(random)));
  for (let left = random.pick([0, 2, 5, 20]); left > 0; left--)
    random.pick(rows)[random.int(random.chance(0.2) ? 0 : 2, makers.length - 1)] = random.pick(odd);
  return { header, rows };
}

function save(random, lines, oddLines) {
  for (let left = random.pick([0, 0, 1, 4]); left > 0; left--)
    lines.splice(random.int(50, lines.length), 0, random.pick(oddLines));
  const end = random.pick(['\n', '\n', '\r\n']);
  const text = lines.join(end) + random.pick([end, '']);
  return random.oneOf(
    () => text,
    () => text,
    () => `\ufeff${text}`,
    () => gzipSync(text),
    () => Buffer.from(`\ufeff${text}`, 'utf16le'),
    () => Buffer.from(text, 'latin1'),
  );
}

function makeCsv(random) {
  const { header, rows } = makeTable(random, ODD_TEXTS);
  const delimiter = random.pick([',', ',', ';', '\t', '|']);
  const quotesAll = random.chance(0.2);
  const quote = (text) =>
    quotesAll || /[\n"]/.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
  const lines = [header, ...rows].map((row) => row.map((cell) => quote(String(cell))).join(delimiter));
  const [first, second] = lines;
  const odd = [
    '',
    '  ',
    delimiter.repeat(header.length - 1),
    first,
    `\ufeff${first}`,
    'Total',
    `${second}${delimiter}`,
  ];
  odd.push(`${second}\r${second}`, `"${second}`, `${second}"`, second.replace(delimiter, `${delimiter} `));
  return save(random, [...random.pick([[], [], ['Report', '']]), ...lines], odd);
}

function makeNdjson(random) {
  const { header, rows } = makeTable(random, [...ODD_TEXTS, ...ODD_VALUES, ...ODD_VALUES, ...ODD_VALUES]);
  const isNested = random.chance(0.4);
  const lines = rows.map((row) => {
    const entries = row.map((value, at) => [header[at], at === 2 && isNested ? { a: value } : value]);
    const kept = entries.filter((_, at) => at < 2 || random.chance(0.95));
    return JSON.stringify(Object.fromEntries(random.chance(0.1) ? kept.reverse() : kept));
  });
  const [first] = lines;
  const members = [
    '"late":1',
    '"c2":1',
    '"c2.a":1',
    '"c\\u0032":2',
    '"blobs":["a"]',
    '"c3":9007199254740993',
  ];
  members.push('"c3":1e999', '"c3":0.1234567890123456789', '"c3":-0', '"c3":"\\u00e9"');
  const odd = [
    '',
    ` ${first}`,
    `${first} `,
    `${first},`,
    first.slice(0, -1),
    '[1]',
    '{}',
    first.replaceAll(',"', ', "'),
  ];
  const start = JSON.stringify({ time: rows[0][0], team: 'a' }).slice(0, -1);
  return save(random, lines, [...odd, ...members.map((member) => `${start},${member}}`)]);
}

function makeOptions(random) {
  const maybe = (chance, options) => (random.chance(chance) ? options : {});
  return {
    ...random.pick([{ namespace: 'a' }, { namespaceFrom: 'team' }]),
    ...maybe(0.6, { rejects: true }),
    ...maybe(0.3, { timezone: 'Europe/Berlin' }),
    ...maybe(0.05, { timestamp: false }),
    ...maybe(0.05, { dateFormat: random.pick(['dmy', 'ymd']) }),
    ...maybe(0.1, { decimal: random.pick(['point', 'comma']) }),
    ...maybe(
      0.4,
      random.pick([{ index: 'c2' }, { id: 'c2' }, { text: ['c2'] }, { number: ['c2'] }, { skip: ['c2'] }]),
    ),
  };
}

test.each([
  ['CSV', makeCsv],
  ['NDJSON', makeNdjson],
])(
  '%s, however it is saved, gives the same writes, keys, notes and errors on threads',
  async (format, make) => {
    const seed = seedFor(`import of ${format} on threads`);
    const runs = scaled(30);
    let quick = 0;
    for (let run = 0; run < runs; run++) {
      const random = new Random(seed + run);
      makeSmall(random);
      if (await expectSame(make(random), makeOptions(random), `TEST_SEED=${seed + run}`)) quick++;
    }
    expect(quick).toBeGreaterThan(runs / 5);
  },
  scaled(120_000),
);

test.each([
  ['keeps its rows for the second pass', 1e9],
  ['is read again, for lack of room', 1e5],
])('so does Parquet that %s', async (_, room) => {
  const seed = seedFor('import of Parquet on threads');
  const random = new Random(seed);
  makeSmall(random);
  lower({ 'scratch OPTIONAL_BYTES_MAX': room });
  const rarely = (usual, odd) => `if(cityHash64(number, ${random.int(0, 1e6)}) % 500 = 0, ${odd}, ${usual})`;
  const micros = `1736000000000000 + 1000000 * toInt64(number) + ${rarely(0, 1)}`;
  const columns = [
    `fromUnixTimestamp64Micro(${micros}, 'UTC') AS time, number % 3 AS team`,
    `${rarely("'GET, [x]'", String.raw`'é "q" \\ \n'`)} AS method, ${rarely("repeat('a', 200)", 'NULL')} AS gap`,
    `${rarely('toInt64(number) - 9', '9007199254740993')} AS id, ${rarely('number / 8', '1e300')} AS share`,
    "toFloat32(number / 10) AS small, toDecimal64(number / 4, 2) AS price, toBool(number % 2) AS flag, toDate32('2025-01-01') + number AS day",
    `fromUnixTimestamp64Milli(${rarely('1736000000000', '-5')}, 'UTC') AS seen`,
  ];
  const file = await reference.bytes(`SELECT ${columns} FROM numbers(5000)`, 'Parquet');
  expect(await expectSame(file, { namespaceFrom: 'team', timestamp: 'time' }, `TEST_SEED=${seed}`)).toBe(
    true,
  );
});

test('at full size, a late cell decides a type, a late bad row is named, and nothing is stored twice', async () => {
  // Crosses 'csv-cells QUOTED_LINES_MAX', 'batches GROUP_LENGTH'.
  const importText = importerFor(shared);
  const lines = Array.from(
    { length: 70_000 },
    (_, n) => `2025-01-05 10:00:00,t${n % 3},${n},${n},${'x'.repeat(200)}`,
  );
  lines[30_000] = `2025-01-05 10:00:00,t0,30000,1,"${'a\n'.repeat(150)}"`;
  lines[69_000] = '2025-01-05 10:00:00,t0,69000,007,';
  const text = `time,team,n,code,text\n${lines.join('\n')}\n`;
  const options = { namespaceFrom: 'team' };
  const bad = text.replace('2025-01-05 10:00:00,t0,60000,', 'Total,t0,60000,');
  expect((await failureOf(importText(bad, options))).message).toContain('Line 60152, field "time"');
  expect(await importText(text, options)).toMatchObject({ accepted: 70_000, duplicates: 0 });
  expect(await importText(text + lines[0], options)).toMatchObject({ accepted: 1, duplicates: 70_000 });
  expect(await rowsOf(shared.store, "SELECT count(), sum(n), countIf(code = '007') FROM _all")).toEqual([
    ['70001', 69_999 * 35_000, '1'],
  ]);
});
