/** One table, as people and programs save it. Each gives the clean file's rows, or says why not. */
import { expect, test } from 'vitest';
import { failureOf, sharedStore } from '../../support/store.js';
import { importerFor } from './support.js';

const importText = importerFor(sharedStore());

const HEADER = ['time', 'client', 'city', 'price', 'bytes'];
const ROWS = Array.from({ length: 40 }, (_, n) => [
  `2015-05-${10 + (n % 20)} 10:${10 + n}:00`,
  `00${n % 7}`,
  ['Zürich', 'São Paulo', '€ “zone”'][n % 3],
  `${n * 101 - 300}.25`,
  String(n * 70_001),
]);
const EXPECTED = ROWS.map(([time, client, city, price, bytes]) => [
  time,
  client,
  city,
  Number(price),
  Number(bytes),
]).sort();
const OBJECTS = EXPECTED.map((row) => Object.fromEntries(row.map((value, at) => [HEADER[at], value])));

const table = (rows = [HEADER, ...ROWS], delimiter = ',') =>
  rows.map((row) => `${row.join(delimiter)}\n`).join('');
const changed = (change, delimiter = ',') =>
  table([HEADER, ...ROWS.map((row) => row.map(change))], delimiter);
const numbers = (write, delimiter) => changed((cell, at) => (at < 3 ? cell : write(Number(cell))), delimiter);
const dates = (form) => changed((cell) => cell.replace(/^(\d{4})-(\d\d)-(\d\d)/, form));
const CLEAN = table();
const LINES = OBJECTS.map((row) => `${JSON.stringify(row)}\n`).join('');
const western = (text) =>
  Buffer.from(text.replaceAll('€', '\x80').replaceAll('“', '\x93').replaceAll('”', '\x94'), 'latin1');

test.each(
  Object.entries({
    clean: CLEAN,
    'a byte order mark': `\ufeff${CLEAN}`,
    'UTF-16': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
    'UTF-16, big-endian and without a mark': Buffer.from(CLEAN, 'utf16le').swap16(),
    'Windows-1252': western(CLEAN),
    CRLF: CLEAN.replaceAll('\n', '\r\n'),
    'CR alone': CLEAN.replaceAll('\n', '\r'),
    'mixed line ends, and none at the end': CLEAN.replaceAll('1\n', '1\r\n').trimEnd(),
    tabs: table(undefined, '\t'),
    bars: table(undefined, '|'),
    'a space after each comma': table(undefined, ', '),
    'a sep= line': `sep=;\n${table(undefined, ';')}`,
    'every cell in quotes': table([HEADER, ...ROWS].map((row) => row.map((cell) => `"${cell}"`))),
    'a comma after each row': CLEAN.replaceAll('\n', ',\n'),
    'empty rows': `\n${CLEAN.replaceAll('1\n', '1\n\n   \n,,,,\n')}`,
    'a padded title': `Report,,,,\n,,,,\n${CLEAN}`,
    'a title with commas over semicolons': `Sales, May, 2015\n\n${table(undefined, ';')}`,
    comments: `# Exported: 2015-06-01\n# Source: a, b\n${CLEAN}`,
    'details above the table': `Account,4711\nExported,2015-06-01\n${CLEAN}`,
    'a header in two rows': `Details,,Place,Values,\n${CLEAN}`,
    'two files in a row': `${table([HEADER, ...ROWS.slice(0, 9)])}\ufeff${table([HEADER, ...ROWS.slice(9)])}`,
    'a header in capitals, with spaces': table([HEADER.map((name) => `${name.toUpperCase()} `), ...ROWS]),
    'columns in reverse': table([HEADER, ...ROWS].map((row) => row.toReversed())),
    'decimal commas': numbers((value) => String(value).replace('.', ','), ';'),
    'thousands points': numbers((value) => value.toLocaleString('de-DE'), ';'),
    'thousands spaces': numbers((value) => value.toLocaleString('fr-FR'), ';'),
    'thousands commas': numbers((value) => `"${value.toLocaleString('en-US')}"`),
    exponents: numbers((value) => value.toExponential().toUpperCase()),
    'negatives in brackets': numbers((value) => (value < 0 ? `(${-value})` : value)),
    'the day first': dates('$3/$2/$1'),
    'the month first': dates('$2/$3/$1'),
    'dates with dots': dates('$3.$2.$1'),
    "the month's name": dates('$3 May $1'),
    NDJSON: LINES,
    'NDJSON with CR alone': LINES.replaceAll('\n', '\r'),
    'NDJSON from Windows': Buffer.from(`\ufeff${LINES.replaceAll('\n', '\r\n')}\r\n`, 'utf16le'),
    'JSON in Windows-1252': western(JSON.stringify(OBJECTS, null, 2)),
    'JSON in an answer': JSON.stringify({ ok: true, results: OBJECTS }),
  }),
)('%s: the same rows', async (_, content) => {
  const { columns, select } = await importText(content);
  const names = HEADER.map((wanted) => columns.find(({ name }) => name.toLowerCase() === wanted)?.name);
  expect(columns).toHaveLength(HEADER.length);
  expect(await select(names.join())).toEqual(EXPECTED);
});

test.each([
  ['a row of totals', `${CLEAN}Total,,,1,2\n`, /Line 42, field "time": "Total" is not a time.*--rejects/],
  [
    'a row of units',
    table([HEADER, ['', '', '', 'EUR', 'B'], ...ROWS]),
    /Line 2, field "time": the time is empty/,
  ],
  ['a code fence', `\`\`\`csv\n${CLEAN}\`\`\`\n`, /Line 43: it has 1 cell, but the header has 5/],
  ['day numbers', changed((cell, at) => (at === 0 ? '42141.5' : cell)), /--date-format excel/],
  [
    'thousands commas without quotes',
    numbers((value) => value.toLocaleString('en-US')),
    /cells, but the header has 5/,
  ],
  ['a comma after the last row', JSON.stringify(OBJECTS).replace(/\]$/, ',]'), /a comma too many/],
  ['NaN in JSON', LINES.replace('"bytes":0', '"bytes":NaN'), /JSON has no NaN/],
  ['nothing', '\ufeff\r\n', /it is empty/],
])('%s: a message that names the cause', async (_, content, message) => {
  expect((await failureOf(importText(content))).message).toMatch(message);
});

test.each([
  [
    'a word among numbers',
    CLEAN.replace(',70001', ',#DIV/0!'),
    /"#DIV\/0!" in line 3 is not a number; --number/,
  ],
  [
    'n/a in a slot for numbers',
    CLEAN.replace('bytes', 'double1').replace(',70001', ',n/a'),
    /"n\/a" in line 3 are missing values/,
  ],
  ['numbers in quotes in JSON', LINES.replace(/"bytes":(\d+)/g, '"bytes":"$1"'), /is in quotes; --number/],
  ['accents as separate characters', CLEAN.normalize('NFD'), /"city" has accents as separate characters/],
])('%s: stored, with a note', async (_, content, message) => {
  expect((await importText(content)).said).toMatch(message);
});
