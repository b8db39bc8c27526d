import * as arrow from 'apache-arrow';
import { describe, expect, test } from 'vitest';
import { decodeArrow } from '../../src/events/arrow-rows.js';
import { bodyOf, decodeBatch } from '../../src/events/decode-batch.js';
import { EMPTY_SCHEMA } from '../../src/events/schema.js';
import { encodeBinaryBatch, TallyhouseError } from '../../src/index.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { DAY, NOW } from '../support/store.js';

const seed = seedFor('formats');
const NAMED = {
  ...EMPTY_SCHEMA,
  columns: new Map([
    ['path', 'blob2'],
    ['bytes', 'double1'],
    ['at', 'timestamp'],
  ]),
};

function decode(source, { format, ...given } = {}) {
  const options = { nowMs: NOW, skipsBadRows: false, namesNewKeys: false, namespace: 'web', ...given };
  const body = Array.isArray(source) ? source : bodyOf(source, format);
  return (body.format === 'arrow' ? decodeArrow : decodeBatch)(body, options, (name) =>
    name === 'web' ? NAMED : EMPTY_SCHEMA,
  );
}

function refusalOf(...args) {
  try {
    decode(...args);
  } catch (error) {
    expect(error).toBeInstanceOf(TallyhouseError);
    return error.message;
  }
  throw new Error('Expected a refusal');
}

function expectCleanWhenMangled(bodies, options, runs) {
  const random = new Random(seed);
  const outcomes = new Set();
  for (let run = 0; run < scaled(runs); run++) {
    const bytes = [...random.pick(bodies)];
    random.times(1, 3, () =>
      bytes.splice(
        random.int(0, bytes.length),
        random.pick([1, 1, 1, 0, 9]),
        random.pick([0, 0xff, 0x22, random.int(0, 255)]),
      ),
    );
    try {
      outcomes.add(
        typeof decode(Buffer.from(bytes), {
          ...options,
          namesNewKeys: true,
          skipsBadRows: random.chance(0.5),
        }),
      );
    } catch (error) {
      expect(error, Buffer.from(bytes).toString('hex')).toBeInstanceOf(TallyhouseError);
      outcomes.add('refused');
    }
  }
  expect(outcomes.size).toBe(2);
}

describe('binary', () => {
  const texts = [
    '',
    'a',
    'sixteen-letters-',
    'seventeen-letters',
    'é😀',
    `${'x'.repeat(100)}é`,
    'y'.repeat(256),
    'y'.repeat(257),
    'z'.repeat(17_000),
  ];
  const numbers = [0, -0, 1, 2.5, -1, 2 ** 32, 1e300, Number.NaN, Number.POSITIVE_INFINITY];
  const VALUES = {
    namespace: ['web', 'web', 'other', 'other', 'no good'],
    timestamp: [
      NOW,
      NOW - DAY,
      NOW / 1000 + 0.5,
      NOW * 1000,
      NOW + 2 * DAY,
      5,
      '2026-03-10 11:00:00',
      new Date(NOW - 1),
    ],
    _sample_interval: numbers,
    ...{
      index1: texts,
      event_id: texts,
      blob1: texts,
      blob2: texts,
      path: texts,
      blob20: [...texts, 1],
      fresh: texts,
    },
    ...{ double2: numbers, double20: [...numbers, 'a'], bytes: numbers, amount: numbers },
  };

  test('gives exactly what the same rows give as objects: bytes, names, duplicates and errors', () => {
    const random = new Random(seed);
    let stored = 0;
    for (let run = 0; run < scaled(400); run++) {
      const keys = Object.keys(VALUES).filter((key) => key === 'namespace' || random.chance(0.4));
      const value = (key) =>
        random.chance(0.2) ? null : random.pick(VALUES[key].slice(0, random.pick([4, 4, 99])));
      // A key has one place in a batch, so its first value is of its usual type.
      const rows = [VALUES, ...Array(30)].map((first) =>
        Object.fromEntries(
          keys.map((key) => [key, first ? VALUES[key][0] : value(key)]).filter(([, given]) => given !== null),
        ),
      );
      const options = {
        skipsBadRows: true,
        namesNewKeys: random.chance(0.5),
        namespace: random.pick([undefined, 'web']),
      };
      const expected = decode(rows, options);
      expect(decode(encodeBinaryBatch(rows), options)).toEqual(expected);
      stored += expected.rows;
    }
    expect(stored).toBeGreaterThan(scaled(2000));
  });

  const rows = [
    { namespace: 'web', path: 'first', bytes: 1 },
    { namespace: 'web', path: 'é', bytes: 2, timestamp: NOW },
  ];
  const body = Buffer.from(encodeBinaryBatch(rows));

  test('is laid out as the manual says', () => {
    expect(Buffer.from(encodeBinaryBatch([{ namespace: 'a', x: 'é' }, { y: 1 }])).toString('hex')).toBe(
      ['89544c5901', '02', '010178', '020179', '01', '0161', '02', '010102c3a9', '0002000000000000f03f'].join(
        '',
      ),
    );
  });

  test('that is cut anywhere, has more at its end or is of a later version is refused whole', () => {
    const options = { format: 'binary', skipsBadRows: true };
    for (let length = 0; length < body.length; length++)
      expect(refusalOf(body.subarray(0, length), options)).toContain('too soon');
    expect(refusalOf(Buffer.concat([body, body]), options)).toContain('more after its last row');
    expect(refusalOf(Buffer.from(body).fill(2, 4, 5), options)).toContain('version 2');
  });

  test('with bytes that are not UTF-8 names their row and field', () => {
    const at = body.indexOf('é');
    expect(refusalOf(Buffer.from(body).fill(0xff, at, at + 1))).toBe(
      'Row 2, field "path": the text is not valid UTF-8.',
    );
  });

  test.each([{ a: true }, { a: '\ud800' }, { a: [1] }, { a: new Date(Number.NaN) }, { namespace: 1 }])(
    'cannot hold %j',
    (row) => {
      expect(() => encodeBinaryBatch([{}, row])).toThrow('Row 2, field');
    },
  );

  test('meets only clean errors when mangled', () =>
    expectCleanWhenMangled([body], { format: 'binary' }, 5000));
});

test('JSON gives exactly what JSON.parse and the reader of objects give, however it is written or mangled', () => {
  const random = new Random(seed);
  const texts = [
    '""',
    '"a"',
    '"é😀 }"',
    'null',
    '"a\\"b"',
    '"\\u00e9"',
    '"a\tb"',
    `"${'y'.repeat(257)}"`,
    `"${'z'.repeat(17_000)}"`,
    '1',
  ];
  const numbers = [
    '0',
    '7',
    '123456789012345',
    '2.5',
    '-0',
    '-1e-3',
    '12345678901234567891',
    '1e999',
    '01',
    '1.',
    '+1',
    '',
    'null',
    'true',
    '"1"',
    '[1]',
  ];
  const VALUES = {
    namespace: ['"web"', '"other"', '"web"', '"other"', 'null', '"no good"', '1'],
    dataset: ['"web"', 'null'],
    timestamp: [
      NOW,
      NOW - DAY,
      '"2026-03-10T11:00:00.5+01:00"',
      NOW / 1000 + 0.25,
      NOW + 2 * DAY,
      5,
      `"${NOW}"`,
      '"2026-02-30 00:00:00"',
      '"1969-12-31 00:00:00"',
    ],
    ...{
      index1: texts,
      event_id: texts,
      blob1: texts,
      blob2: texts,
      path: texts,
      blob20: texts,
      é: texts,
      blob: texts,
    },
    ...{
      _sample_interval: numbers,
      double1: numbers,
      double20: numbers,
      bytes: numbers,
      at: [NOW],
      doubles: ['[0, 2]'],
    },
  };
  const space = () => random.pick(['', '', '', '', ' ', '\t\r']);
  const field = (key) =>
    [
      space(),
      `"${key}"`,
      space(),
      ':',
      space(),
      random.pick(VALUES[key].slice(0, random.pick([4, 4, 4, 99]))),
      space(),
    ].join('');
  let stored = 0;
  for (let run = 0; run < scaled(600); run++) {
    const keys = ['namespace', ...random.times(1, 5, () => random.pick(Object.keys(VALUES)))];
    const lines = random.times(30, 30, () => {
      const line = [...`{${keys.filter(() => random.chance(0.9)).map(field)}}${space()}`];
      if (random.chance(0.2))
        line.splice(random.int(1, line.length), random.int(0, 1), random.pick(['', ...'",:{}0e\\ ']));
      return line.join('');
    });
    const parsed = ['{}', ...lines].map((line) => {
      try {
        return JSON.parse(line);
      } catch {
        return 'no row';
      }
    });
    const options = {
      skipsBadRows: true,
      namesNewKeys: random.chance(0.5),
      namespace: random.pick([undefined, 'web']),
    };
    const [actual, expected] = [
      decode(`${random.pick(['', '\ufeff'])}{}\n${lines.join('\n')}`, options),
      decode(parsed, options),
    ];
    const places = ({ problems }) => problems.map(({ row, field: name }) => [row, name]);
    expect({ ...actual, problems: places(actual) }).toEqual({ ...expected, problems: places(expected) });
    stored += expected.rows;
  }
  expect(stored).toBeGreaterThan(scaled(3000));
});

describe('CSV', () => {
  const CLEAN =
    'timestamp,path,bytes,zip,size\n2026-03-10 11:00:00,"/a,b",5,10115,1\n1773140400,404,,01067,2.5\n1773140400,/c,,,\n';
  const options = { format: 'csv', namesNewKeys: true };
  const expected = decode(
    [
      { timestamp: 1773140400, path: '/a,b', bytes: 5, zip: '10115', size: 1 },
      { timestamp: 1773140400, path: '404', zip: '01067', size: 2.5 },
      { timestamp: 1773140400, path: '/c' },
    ],
    options,
  );
  const separatedBy = (mark) => CLEAN.replaceAll(',', mark).replace(`/a${mark}b`, '/a,b');

  test.each([
    ['as it is', CLEAN],
    ['with a byte order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
    ['with semicolons', separatedBy(';')],
    ['with tabs', separatedBy('\t')],
    ['with empty lines and no last newline', `\n${CLEAN.replace('\n', '\n,,,,\n\n').trimEnd()}`],
  ])("%s: a cell has its column's type, and a new column that of all its cells", (_, body) => {
    expect(decode(body, options)).toEqual(expected);
  });

  test.each([
    ['path,bytes\n"a\nb",1\nc,"1,5"', 'Line 4 (row 2), field "bytes": expected a number, got "1,5".'],
    ['path,bytes\na', 'Line 2 (row 1): it has 1 cell, but the header has 2.'],
    ['bytes\n10000000000000001', 'more digits than a double holds'],
    ['blob1\tblob2\n"hi\t1\nfoo\t2\n5"\t3', 'Line 2: a quote here may be text'],
    ['path,path\na,b', 'Line 1: the header has "path" twice.'],
    ['path\na\n"b', 'Line 3: a quote here or below is never closed.'],
    [Buffer.from('path\ncaf\xe9', 'latin1'), 'Line 2: the text is not valid UTF-8. Send UTF-8.'],
    ['__proto__\na', 'field "__proto__": the namespace has no such column'],
  ])('%j is refused with its place', (body, message) => {
    expect(refusalOf(body, { format: 'csv' })).toContain(message);
  });

  test.each(['1,5', '5,120', '1.234.567', '5\u00a0120', '$1.5', '15%', '１．５', 'n/a'])(
    'a new column of numbers with %s is not taken for text',
    (cell) => {
      expect(refusalOf(`price;ip\n1;10.0.0.1\n${cell};192.168.100.200\n2;10.0.0.2`, options)).toContain(
        `Line 3, field "price": the column looks like numbers`,
      );
    },
  );

  test('a skipped line has no say in the type of a new column', () => {
    const batch = decode('size\n1\nx,007\n2', { ...options, skipsBadRows: true });
    expect([batch.rows, batch.skipped, batch.namespaces[0].columns.get('size')]).toEqual([2, 1, 'double2']);
  });

  test('that is sent as JSON says how to send it', () => {
    expect(refusalOf(CLEAN)).toContain('format=csv');
  });

  test('meets only clean errors when mangled', () =>
    expectCleanWhenMangled([Buffer.from(CLEAN)], { format: 'csv' }, 2000));
});

describe('Arrow', () => {
  const tableOf = (columns) =>
    new arrow.Table(
      Object.fromEntries(
        Object.entries(columns).map(([name, [values, type]]) => [name, arrow.vectorFromArray(values, type)]),
      ),
    );
  const table = tableOf({
    namespace: [['web', 'other'], new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8())],
    timestamp: [[NOW - 1, null], new arrow.TimestampMicrosecond('UTC')],
    blob1: [['é\ufffd', null], new arrow.Utf8()],
    blob3: [[null, 'large'], new arrow.LargeUtf8()],
    blob4: [['short', 'longer than twelve bytes'], new arrow.Utf8View()],
    double3: [[-5n, null], new arrow.Int64()],
    double4: [[0.5, 2], new arrow.Float32()],
    _sample_interval: [[7, 1], new arrow.Uint8()],
  });
  const rows = [
    {
      namespace: 'web',
      timestamp: NOW - 1,
      blob1: 'é\ufffd',
      blob4: 'short',
      double3: -5,
      double4: 0.5,
      _sample_interval: 7,
    },
    { namespace: 'other', blob3: 'large', blob4: 'longer than twelve bytes', double4: 2 },
  ];
  const options = { namespace: undefined };
  const [stream, file] = ['stream', 'file'].map((form) => arrow.tableToIPC(table.concat(table), form));

  test('as a stream, as a file and as streams in a row gives what the rows give', () => {
    for (const body of [stream, file])
      expect(decode(body, options)).toEqual(decode([...rows, ...rows], options));
    expect(decode(Buffer.concat([stream, stream]), options).rows).toBe(8);
  });

  test('meets only clean errors when mangled', () =>
    expectCleanWhenMangled([stream, file], { ...options, format: 'arrow' }, 3000));

  test('that is a file, joined to anything, is refused', () => {
    for (const pair of [
      [file, file],
      [file, stream],
      [stream, file],
    ])
      refusalOf(Buffer.concat(pair), options);
  });

  test('has times in other columns as text, and nanoseconds under any name of the time', () => {
    const body = arrow.tableToIPC(
      tableOf({
        at: [[BigInt(NOW) * 1_000_000n], new arrow.Int64()],
        path: [[NOW], new arrow.TimestampMillisecond()],
      }),
    );
    expect(decode(body)).toEqual(decode([{ at: NOW, path: '2026-03-10T12:00:00.000Z' }]));
  });

  test('that is cut anywhere is refused whole', () => {
    for (const body of [stream, file])
      for (let length = 0; length < body.length; length++)
        refusalOf(body.subarray(0, length), { ...options, format: 'arrow' });
  });

  test.each([
    [
      { bytes: [[1n, 2n ** 53n + 1n], new arrow.Int64()] },
      'Row 2, field "bytes": 9007199254740993 has more digits',
    ],
    [{ path: [[Buffer.of(0xff)], new arrow.Binary()] }, 'Row 1, field "path": the text is not valid UTF-8.'],
    [{ path: [[true], new arrow.Bool()] }, 'Column "path": its type is Bool.'],
    [{ bytes: [[Number.NaN], new arrow.Float64()] }, 'not finite'],
  ])('refuses what it would misread: %#', (columns, message) => {
    expect(refusalOf(arrow.tableToIPC(tableOf(columns)))).toContain(message);
  });
});
