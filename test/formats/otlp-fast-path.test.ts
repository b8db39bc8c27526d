// Whatever a body holds, OTLP's fast path stores what the slow path alone would.
import { expect, test, vi } from 'vitest';
import { encodeOtlp } from '../../scripts/otlp-protobuf.js';
import { BatchBuilder } from '../../src/formats/batch-builder.js';
import { JSON_ENCODING } from '../../src/formats/otlp/json-encoding.js';
import { PROTOBUF_ENCODING } from '../../src/formats/otlp/protobuf-encoding.js';
import { SIGNALS } from '../../src/formats/otlp/signals.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { NOW } from '../support/store.js';
import { lower } from '../support/thresholds.js';
import { decodeOtlp } from './decoding.js';

const SEED = seedFor('OTLP fast path');
const TEXTS = ['', 'a', 'é💶', 'say "hi"\n', '"attributes":[', '"spans":[{}]'];
const ODD_KEYS = [
  '',
  'name',
  'attributes.name',
  'body',
  'event_id',
  '_id',
  'file_id',
  'region',
  'o',
  'o.a',
  'time',
  '7',
];

const VALUES = {
  text: (random) => ({ stringValue: random.pick(TEXTS) }),
  // Crosses 'protobuf-encoding SHORT_VARINT_BYTES'.
  integer: (random) => ({ intValue: random.pick([0, '7', 300, '-2', 2 ** 28, '4294967296']) }),
  fraction: (random) => ({ doubleValue: random.pick([0.5, -3, 0.1 + 0.2, 1e300]) }),
  flag: (random) => ({ boolValue: random.chance(0.5) }),
  list: (random) => ({ arrayValue: { values: random.times(0, 2, () => VALUES.text(random)) } }),
  'log.record.uid': (random) => ({ stringValue: `u${random.int(0, 40)}` }),
};
const ODD_VALUES = [
  {},
  { intValue: '9007199254740993' },
  { kvlistValue: { values: [{ key: 'a', value: { boolValue: true } }] } },
];

function attributesOf(random, keys = Object.keys(VALUES)) {
  const usual = keys
    .filter(() => random.chance(0.6))
    .map((key) => ({ key, value: (VALUES[key] ?? VALUES.text)(random) }));
  const value = random.pick([...ODD_VALUES, ...Object.values(VALUES).map((make) => make(random))]);
  return random.chance(0.25) ? [...usual, { key: random.pick([...ODD_KEYS, ...keys]), value }] : usual;
}

function requestOf(random, signal) {
  const nanos = () => `${NOW - random.int(0, 2e8)}000123`;
  const record = () => ({
    traceId: 'ab'.repeat(random.chance(0.97) ? 16 : 3),
    spanId: String(random.int(1, 60)).padStart(16, '0'),
    ...(signal === 'logs'
      ? { timeUnixNano: nanos(), body: VALUES.text(random) }
      : { startTimeUnixNano: nanos() }),
    ...(signal === 'traces' && random.chance(0.2) && { events: [{ attributes: attributesOf(random) }] }),
    ...(random.chance(0.9) && { attributes: attributesOf(random) }),
  });
  const { resources, scopes, records } = SIGNALS[signal];
  const ofResource = () => ({
    [scopes]: random.times(1, 2, () => ({ [records]: random.times(0, 25, record) })),
    resource: { attributes: attributesOf(random, ['service.name', 'region']) },
  });
  return { [resources]: random.times(1, 3, ofResource) };
}

/** A record that the fast path has looked at may get a note that it otherwise would not. */
function outcomeOf(...args) {
  try {
    const { notes: _, namespaces, ...batch } = decodeOtlp(...args);
    const inHex = ({ data, ...block }) => ({ ...block, data: Buffer.from(data).toString('hex') });
    return { ...batch, namespaces: namespaces.map((each) => ({ ...each, blocks: each.blocks.map(inHex) })) };
  } catch (error) {
    if (error.type !== 'invalid-argument') throw error;
    return error.message;
  }
}

test.each([
  ['JSON', JSON_ENCODING, (request) => Buffer.from(JSON.stringify(request))],
  ['protobuf', PROTOBUF_ENCODING, encodeOtlp],
])('in %s, also with bytes changed', (_, encoding, encode) => {
  const random = new Random(SEED);
  const slowEncoding = { ...encoding, scanRecord: () => undefined };
  const fastRows = vi.spyOn(BatchBuilder.prototype, 'addRaw');
  const runs = scaled(80);
  for (let run = 0; run < runs; run++) {
    if (run === runs - 10) lower({ 'otlp-fast-path NAMES_MAX': 6 });
    const signal = random.pick(['logs', 'traces']);
    const request = requestOf(random, signal);
    const body = encode(request);
    const isWhole = run % 2 === 0;
    if (!isWhole)
      random.times(1, 3, () =>
        body.writeUInt8(random.pick([0, 0x0a, 0x22, 0x31, 0xff]), random.int(0, body.length - 1)),
      );
    const outcome = outcomeOf(body, signal, encoding);
    expect(outcome, `run ${run}`).toEqual(outcomeOf(body, signal, slowEncoding));
    // Indented, nothing is cut out of it.
    const indented = Buffer.from(JSON.stringify(request, null, 1));
    if (isWhole && encoding === JSON_ENCODING) expect(outcome).toEqual(outcomeOf(indented, signal, encoding));
  }
  expect(fastRows.mock.calls.length).toBeGreaterThan(5 * runs);
  fastRows.mockRestore();
});
