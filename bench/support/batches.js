// Request bodies that are made ahead, so that the client takes little of the cores that it shares with the server.
import assert from 'node:assert/strict';
import { encodeBinaryBatch } from '../../dist/index.js';
import { arrow, delimited, native, ndjson, rowBinary } from './encodings.js';
import { randomSource, tenant, webEvent } from './rows.js';

export const BATCH_ROWS = 100_000;
/** Every row starts with this time, and is found by it. */
const MARK = 1_700_000_000_123;
const LABEL = 'LowCardinality(String)';

/** A web event as an application would write it: with names, a written time, a fraction and a boolean. */
function namedEvent({ namespace, timestamp, index1, blob1, blob2, blob3, blob4, double1, double2 }) {
  return {
    namespace,
    timestamp: new Date(timestamp),
    index1,
    path: blob1,
    country: blob2,
    method: blob3,
    status: Number(blob4),
    bytes: double1,
    ms: double2 / 10,
    cached: double2 < 10,
  };
}

function nestedEvent(event) {
  const { path, country, method, status, bytes, ms, cached, ...rest } = namedEvent(event);
  return { ...rest, http: { path, method, status, cached }, geo: { country }, usage: { bytes, ms } };
}

/** `columns` are the peer's, after the namespace, the time and `index1`. `bytes` names one in both systems. */
export const SHAPES = {
  slots: {
    reshape: (event) => event,
    columns: `blob1 ${LABEL}, blob2 ${LABEL}, blob3 ${LABEL}, blob4 ${LABEL}, double1 Float64, double2 Float64`,
    bytes: 'double1',
  },
  named: {
    reshape: namedEvent,
    columns: `path ${LABEL}, country ${LABEL}, method ${LABEL}, status UInt16, bytes UInt32, ms Float64, cached Bool`,
    bytes: 'bytes',
  },
  nested: {
    reshape: nestedEvent,
    columns:
      `http Tuple(path ${LABEL}, method ${LABEL}, status UInt16, cached Bool), ` +
      `geo Tuple(country ${LABEL}), usage Tuple(bytes UInt32, ms Float64)`,
    bytes: 'usage.bytes',
  },
};

export function batchRows(seed, namespaces, shape = 'slots', nameOf = tenant) {
  const random = randomSource(seed);
  return Array.from({ length: BATCH_ROWS }, () =>
    SHAPES[shape].reshape(webEvent(random, nameOf(Math.floor(random() * namespaces)), MARK)),
  );
}

const insertPath = (format) =>
  `/?columns=auto&query=${encodeURIComponent(`INSERT INTO _all FORMAT ${format}`)}`;
const EVENTS = '/v1/events?columns=auto';

/** `peerFormat` is ClickHouse's name for it. Text is encoded for the peer just as for us. */
export const FORMATS = {
  NDJSON: { encode: ndjson, path: EVENTS, peerFormat: 'JSONEachRow', isText: true },
  CSV: { encode: delimited(','), path: `${EVENTS}&format=csv`, peerFormat: 'CSVWithNames', isText: true },
  Arrow: { encode: arrow, path: EVENTS, peerFormat: 'ArrowStream' },
  binary: { encode: encodeBinaryBatch, path: EVENTS, peerFormat: 'RowBinary' },
  'INSERT Native': { encode: native, path: insertPath('Native'), peerFormat: 'Native' },
  'INSERT RowBinary': {
    encode: rowBinary,
    path: insertPath('RowBinaryWithNamesAndTypes'),
    peerFormat: 'RowBinary',
  },
  'INSERT JSONEachRow': {
    encode: ndjson,
    path: insertPath('JSONEachRow'),
    peerFormat: 'JSONEachRow',
    isText: true,
  },
  'INSERT CSV': {
    encode: delimited(','),
    path: insertPath('CSVWithNames'),
    peerFormat: 'CSVWithNames',
    isText: true,
  },
  'INSERT TSV': {
    encode: delimited('\t'),
    path: insertPath('TabSeparatedWithNames'),
    peerFormat: 'TabSeparatedWithNames',
    isText: true,
  },
};

/** The ways in which a body may hold a time. */
const TIME_ENCODINGS = [
  (timeMs) => Buffer.from(String(timeMs)),
  (timeMs) => Buffer.from(new Date(timeMs).toISOString()),
  (timeMs) => Buffer.from(Float64Array.of(timeMs).buffer),
  (timeMs) => Buffer.from(BigInt64Array.of(BigInt(timeMs)).buffer),
];

function makeBody(format, rows) {
  const bytes = Buffer.from(FORMATS[format].encode(rows));
  const timeBytes = TIME_ENCODINGS.find((encode) => bytes.includes(encode(MARK)));
  const mark = timeBytes(MARK);
  const offsets = [];
  for (let at = bytes.indexOf(mark); at >= 0; at = bytes.indexOf(mark, at + 1)) offsets.push(at);
  assert.equal(offsets.length, BATCH_ROWS);
  return { bytes, offsets, timeBytes };
}

/** Gives the nth body: one of a few, with its times moved on as at a million rows a second. */
export function bodies(format, namespaces, variants, client, shape = 'slots') {
  const made = Array.from({ length: variants }, (_, seed) =>
    makeBody(format, batchRows(client * variants + seed, namespaces, shape)),
  );
  const start = Date.now() - (Date.now() % 86_400_000);
  return (batch) => {
    const { bytes, offsets, timeBytes } = made[batch % variants];
    for (let first = 0; first < offsets.length; first += 1000) {
      const time = timeBytes(start + (batch * BATCH_ROWS + first) / 1000);
      for (let row = first; row < first + 1000; row++)
        for (let at = 0; at < time.length; at++) bytes[offsets[row] + at] = time[at];
    }
    return bytes;
  };
}
