import { expect } from 'vitest';
import { EMPTY_SCHEMA } from '../../src/base/model/schema.js';
import { addArrow } from '../../src/formats/arrow/arrow-rows.js';
import { buildBatch } from '../../src/formats/batch-builder.js';
import { bodyOf, decodeBatch } from '../../src/formats/decode-batch.js';
import { addOtlp } from '../../src/formats/otlp/otlp-rows.js';
import { TallyhouseError } from '../../src/index.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { NOW } from '../support/store.js';

export const seed = seedFor('formats');
const NAMED = {
  ...EMPTY_SCHEMA,
  columns: new Map([
    ['path', 'blob2'],
    ['bytes', 'double1'],
    ['at', 'timestamp'],
  ]),
};

export function decode(source, { format, ...given } = {}) {
  const options = { nowMs: NOW, skipsBadRows: false, namesNewKeys: false, namespace: 'web', ...given };
  const body = Array.isArray(source) ? source : bodyOf(source, format);
  return decodeBatch(
    body,
    options,
    (name) => (name === 'web' ? NAMED : EMPTY_SCHEMA),
    body.format === 'arrow' ? { addBody: addArrow } : undefined,
  );
}

export function decodeOtlp(bytes, signal, encoding) {
  const options = { nowMs: NOW, skipsBadRows: true, namesNewKeys: true, namespace: 'otel' };
  return buildBatch(
    options,
    () => EMPTY_SCHEMA,
    (builder) => addOtlp(bytes, builder, signal, encoding),
  );
}

export function refusalOf(...args) {
  try {
    decode(...args);
  } catch (error) {
    expect(error).toBeInstanceOf(TallyhouseError);
    return error.message;
  }
  throw new Error('Expected a refusal');
}

export function expectCleanWhenMangled(bodies, options, runs) {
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
