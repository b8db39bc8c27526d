import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { checkDocument } from '../../../src/base/jobs/sliced-check.js';
import { keysOf, slicedParse, slicedStringify } from '../../../src/base/jobs/sliced-json.js';
import { atOnce } from '../../../src/base/jobs/slices.js';
import { seedFor } from '../../support/random.js';
import { lower } from '../../support/thresholds.js';

const parse = (text) => atOnce(slicedParse(Buffer.from(text)));
const JSON_VALUES = fc.jsonValue({ maxDepth: 4, stringUnit: 'grapheme' });

function outcomeOf(read) {
  try {
    return JSON.stringify(read());
  } catch (error) {
    return error.name;
  }
}

test('any text, whole or mangled, is read as JSON.parse reads it', () => {
  lower({ 'sliced-json RUN_BYTES': 5 });
  const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom('', ...',:"\\[]{} 0-'));
  const agrees = (value, indent, edits) => {
    const characters = [
      ...JSON.stringify([value, { __: value }], null, indent).replace('"__"', '"__proto__"'),
    ];
    for (const [at, removed, added] of edits) characters.splice(at % characters.length, removed, added);
    const text = characters.join('');
    expect(outcomeOf(() => parse(text))).toBe(outcomeOf(() => JSON.parse(text)));
  };
  fc.assert(fc.property(JSON_VALUES, fc.nat(2), fc.array(edit, { maxLength: 2 }), agrees), {
    seed: seedFor('sliced JSON'),
    numRuns: 3000,
  });
});

test('any value is written as JSON.stringify writes it', () => {
  lower({ 'sliced-json RUN_VALUES_MAX': 2, 'sliced-json CHARACTERS_PER_VALUE': 2 });
  const agrees = (value) => {
    const whole = { none: undefined, value, list: [undefined, value, new Date(0)] };
    expect(atOnce(slicedStringify(whole))).toBe(JSON.stringify(whole));
  };
  fc.assert(fc.property(JSON_VALUES, agrees), { seed: seedFor('sliced JSON'), numRuns: 500 });
});

test('a large text is read in many steps, and a fault in it has its place', () => {
  // Crosses 'sliced-json LARGE_DEPTH_MAX'.
  const members = Array.from({ length: 50_000 }, (_, n) => `"key${n}":[${n}]`);
  const text = `{"all":{${members}}}`;
  expect([...slicedParse(Buffer.from(text))].length).toBeGreaterThan(10);
  expect(keysOf(parse(text).all)).toEqual(Object.keys(JSON.parse(text).all));
  const broken = text.replace('[40000]', '[40000 1]');
  expect(() => parse(broken)).toThrow(`at position ${broken.indexOf(' 1]') + 1}`);
  expect(() => parse(`${'['.repeat(33)}${text}${']'.repeat(33)}`)).toThrow('nested over 32 deep');
});

test('a large document is checked in many steps, and a fault is named by its place in the whole', () => {
  // Crosses 'sliced-check VALUES_PER_STEP'.
  const item = z.strictObject({ n: z.int(), more: z.array(z.int()).optional() });
  const schema = z.strictObject({
    byName: z.record(z.string(), item).optional(),
    list: z.array(item).optional(),
  });
  const list = Array.from({ length: 5000 }, (_, n) => ({ n }));
  const check = (document) => [...checkDocument(schema, document)];
  expect(check({ list, byName: { ...list } }).length).toBeGreaterThan(20);
  expect(() => check({ list: [...list, { n: 'x' }] })).toThrow('"list.5000.n"');
  expect(() => check({ byName: { ...list, last: { n: 1, mroe: [] } } })).toThrow('Did you mean "more"');
  expect(() => check({ list, lsit: [] })).toThrow('Did you mean "list"');
  expect(() => check({ byName: { big: { n: 1, more: Array(50_000).fill(1) } } })).toThrow(
    '"byName.big": expected at most 50,000 JSON values',
  );
});
