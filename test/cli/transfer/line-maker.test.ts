import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { LineMaker } from '../../../src/cli/export/line-maker.js';
import { csvFormat, ndjsonFormat } from '../../../src/cli/export/text-formats.js';
import { Random, scaled, seedFor } from '../../support/random.js';

const PIECES = [...'aZ09/_.()[]\'",;|\t\r\n =+-@\\\0\x7f#é日😀＝\u00a0\u3000', 'null', 'word', '\\/'];
const NUMBERS = [0, 7, -1, -0.5, 0.1 + 0.2, 1e-7, 1e15, 2 ** 53 + 2, -1e20, 1e21, 5e-324];

/** As the engine writes it. */
const jsonOf = (value) =>
  Array.isArray(value)
    ? `[${value.map(jsonOf)}]`
    : JSON.stringify(value)
        .replaceAll('/', '\\/')
        .replace(/^([\d.-]+e)\+/, '$1');

test.each([
  ['CSV', csvFormat],
  ['NDJSON', ndjsonFormat],
])(
  'copying bytes gives the same %s as formatting every value, wherever a chunk ends',
  async (name, formatOf) => {
    const random = new Random(seedFor(`line maker, ${name}`));
    const scalars = {
      time: () => '2026-03-10 11:00:00.250',
      text: () => random.times(0, 4, () => random.pick(PIECES)).join(''),
      number: () => random.pick(NUMBERS),
      integer: () => random.pick(['0', '-7', '18446744073709551615']),
      boolean: () => random.chance(0.5),
    };
    const columns = [false, true].flatMap((isTyped) =>
      Object.entries(scalars).flatMap(([type, make]) => [
        {
          name: `${type} ${isTyped}`,
          type,
          isTyped,
          make: () => (isTyped && random.chance(0.2) ? null : make()),
        },
        { name: `${type}s ${isTyped}`, type: `${type}[]`, isTyped, make: () => random.times(0, 2, make) },
      ]),
    );
    const rows = Array.from({ length: scaled(2000) }, () => columns.map(({ make }) => make()));
    const input = Buffer.from(rows.map((row) => `[${row.map(jsonOf).join(', ')}]\n`).join(''));
    const chunks = [];
    for (let at = 0; at < input.length; at += chunks.at(-1).length)
      chunks.push(input.subarray(at, at + random.int(1, 2000)));

    const format = formatOf(columns, '{"a":"text"}');
    const maker = new LineMaker(
      format,
      columns.map(({ type }) => type),
    );
    const expected = rows.map(
      (row, line) =>
        row.map((value, at) => format.field(value, at, line === 0)).join('') + format.lineEnd(line === 0),
    );
    expect(await text(maker.linesOf(Readable.from(chunks)))).toBe(expected.join(''));
    expect(maker.lines).toBe(rows.length);
  },
);
