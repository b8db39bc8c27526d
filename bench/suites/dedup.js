// Events with a UUID each through HTTP, after many earlier ids: against the same events without, and against a
// ReplacingMergeTree keyed by the id. Ratios count the time until the merges of rows are done.
//
// BENCH_EARLIER_IDS sets how many ids are stored first, and BENCH_BATCHES how many batches are then measured.
import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { systemHost } from '../../dist/base/host/system-host.js';
import { ByteSource } from '../../dist/base/model/byte-source.js';
import { HASH_WORDS, ID_WORDS, indexTagger, TAG_WORDS, writeWords } from '../../dist/base/model/id-hash.js';
import { hashOneBlock } from '../../dist/base/model/sha256.js';
import { DEFAULT_DEDUP_WINDOW_MS } from '../../dist/storage/dedup/entry-marks.js';
import { MarkStore } from '../../dist/storage/dedup/mark-store.js';
import { RocksStore } from '../../dist/storage/dedup/rocks-store.js';
import { BATCH_ROWS, batchRows, SHAPES } from '../support/batches.js';
import { BY_DAY, clickhouse, SYNCED } from '../support/clickhouse.js';
import { ndjson } from '../support/encodings.js';
import { bytesUnder, costOf, DAY, fromClients, isQuick, workDirectory } from '../support/measure.js';
import { figure, megabytes, printTable, times, whole } from '../support/report.js';
import { tenant } from '../support/rows.js';
import { serve } from '../support/server.js';

const NAMESPACES = 1000;
const CLIENTS = 3;
const EARLIER_BATCHES = Math.ceil(
  Number(process.env.BENCH_EARLIER_IDS ?? (isQuick ? 3e5 : 1e8)) / BATCH_ROWS,
);
const EARLIER_IDS = EARLIER_BATCHES * BATCH_ROWS;
const BATCHES = Number(process.env.BENCH_BATCHES ?? (isQuick ? 6 : 60));
const RESENT_EVERY = 20;
const BLANK_UUID = '00000000-0000-0000-0000-000000000000';
const DIGIT_OFFSETS = [...BLANK_UUID].flatMap((letter, at) => (letter === '-' ? [] : at));
const DIGITS = Buffer.from('0123456789abcdef');

/** Scrambles 32 bits, one to one. */
function scramble(number) {
  const once = Math.imul(number, 0x2c1b3c6d);
  const twice = Math.imul(once ^ (once >>> 15), 0x297a2d39);
  return (twice ^ (twice >>> 13)) >>> 0;
}

function scrambleSql(number) {
  const once = `toUInt32((${number}) * 0x2c1b3c6d)`;
  const twice = `toUInt32(bitXor(${once}, bitShiftRight(${once}, 15)) * 0x297a2d39)`;
  return `toUInt64(bitXor(${twice}, bitShiftRight(${twice}, 13)))`;
}

/** An event's number gives its UUID, and modulo NAMESPACES its namespace. */
function writeUuid(body, start, event) {
  for (let word = 0; word < 4; word++) {
    const bits = scramble(4 * event + word);
    for (let digit = 0; digit < 8; digit++)
      body[start + DIGIT_OFFSETS[8 * word + digit]] = DIGITS[(bits >>> (28 - 4 * digit)) & 15];
  }
}

const halfOfUuidSql = (word) =>
  `bitShiftLeft(${scrambleSql(`4 * number + ${word}`)}, 32) + ${scrambleSql(`4 * number + ${word + 1}`)}`;
const UUID_SQL = `reinterpretAsUUID(concat(${[0, 2].map((word) => `reinterpretAsFixedString(${halfOfUuidSql(word)})`)}))`;

/** The resent rows of a batch are strewn over all namespaces, and over all earlier ids. */
function eventOf(batch, row) {
  const event = batch * BATCH_ROWS + row;
  if (batch < EARLIER_BATCHES || (row + Math.floor(row / NAMESPACES)) % RESENT_EVERY !== 0) return event;
  return (scramble(event) % (EARLIER_IDS / NAMESPACES)) * NAMESPACES + (row % NAMESPACES);
}

/** Returns a function that gives the body of a batch, with the UUIDs under `idKey`. */
function bodyMaker(nameOf, idKey) {
  const template = ndjson(
    ROWS.map((row, at) => ({
      ...row,
      namespace: nameOf(at % NAMESPACES),
      ...(idKey && { [idKey]: BLANK_UUID }),
    })),
  );
  const starts = [];
  for (let at = template.indexOf(BLANK_UUID); at >= 0; at = template.indexOf(BLANK_UUID, at + 1))
    starts.push(at);
  return (batch) => {
    const body = Buffer.from(template);
    for (const [row, start] of starts.entries()) writeUuid(body, start, eventOf(batch, row));
    return body;
  };
}

const TODAY = Date.now() - (Date.now() % DAY);
const ROWS = batchRows(0, NAMESPACES).map((row, at) => ({ ...row, timestamp: TODAY + at }));

/**
 * Adds the marks that the earlier batches after the first would have left, as if their rows had expired. Sending them would
 * take several times as long.
 */
async function addEarlierIds(directory) {
  const openStore = (path) => RocksStore.open(systemHost.disk, path, false);
  const store = await MarkStore.open({ host: systemHost, directory, openStore }, false);
  // The first batch made the namespaces in their order.
  const namespaceIds = [...store.counts().keys()].sort((a, b) => a - b);
  const tags = ROWS.map(({ index1 }) => index1).map(indexTagger());
  const uuid = new ByteSource(Buffer.from(BLANK_UUID));
  const hash = new Int32Array(HASH_WORDS);
  const groups = namespaceIds.map((namespaceId) => ({
    namespaceId,
    ids: new Int32Array((BATCH_ROWS / NAMESPACES) * ID_WORDS),
  }));
  for (let batch = 1; batch < EARLIER_BATCHES; batch++) {
    for (let row = 0; row < BATCH_ROWS; row++) {
      const { ids } = groups[row % NAMESPACES];
      const at = Math.floor(row / NAMESPACES) * ID_WORDS;
      writeUuid(uuid.bytes, 0, eventOf(batch, row));
      hashOneBlock(hash, uuid, 0, BLANK_UUID.length);
      ids.set(hash, at);
      writeWords(ids, at + HASH_WORDS, tags[row], TAG_WORDS);
    }
    const arrival = { seq: 1, setAt: Date.now(), ttlMs: DEFAULT_DEDUP_WINDOW_MS };
    await store.add(groups.map((group) => ({ ...group, ...arrival, isTimed: false, isIndexed: false })));
  }
  await store.flush();
  await store.compact(0);
  await store.close();
}

/** The bodies are made beforehand, and synced, so that neither is measured. */
function writeBodies(nameOf, idKey) {
  const directory = workDirectory();
  const bodyOf = bodyMaker(nameOf, idKey);
  return Array.from({ length: BATCHES }, (_, batch) => {
    const path = join(directory, `${batch}.ndjson`);
    writeFileSync(path, bodyOf(EARLIER_BATCHES + batch), { flush: true });
    return path;
  });
}

async function ours(idKey) {
  const directory = workDirectory();
  const marks = join(directory, 'marks');
  const hasIds = idKey === 'event_id';
  const first = await serve(directory, { mergeIntervalMs: 50 });
  let { accepted } = await first.write(bodyMaker(tenant, idKey)(0));
  await first.settle();
  await first.stop();
  if (hasIds) await addEarlierIds(marks);
  const paths = writeBodies(tenant, idKey);
  const server = await serve(directory, { mergeIntervalMs: 50 });
  const write = async (batch) => {
    const result = await server.write(readFileSync(paths[batch]));
    accepted += result.accepted;
  };
  const cost = await costOf(server.pid, () =>
    fromClients(CLIENTS, BATCHES, write).then(() => server.settle()),
  );
  assert.deepEqual(await server.sql('SELECT toFloat64(count()) FROM _all'), [[accepted]]);
  const [[rowsOfOne]] = await server.sql('SELECT toFloat64(count()) FROM t7');
  await server.stop();
  for (const path of paths) rmSync(path);
  return { ...cost, accepted, rowsOfOne, marksBytes: hasIds && bytesUnder(marks) };
}

/** It answers at once, and leaves the duplicates to its merges, and to FINAL in each query. */
async function peer() {
  const house = await clickhouse(join(workDirectory(), 'data'), BY_DAY);
  const columns = (timeType) =>
    `namespace UInt32, timestamp ${timeType}, event_id UUID, index1 LowCardinality(String), ${SHAPES.slots.columns}`;
  const one = async (sql) => Number((await house.run(sql)).data[0][0]);
  const settle = async () => {
    while ((await one('SELECT count() FROM system.merges')) > 0) await sleep(50);
  };
  await house.run('CREATE DATABASE db');
  await house.run(
    `CREATE TABLE db.events (${columns('DateTime64(3)')}) ENGINE = ReplacingMergeTree PARTITION BY toDate(timestamp) ` +
      `ORDER BY (namespace, event_id) SETTINGS auto_statistics_types = ''${SYNCED}`,
  );
  await house.run(
    `INSERT INTO db.events (namespace, timestamp, event_id) SELECT number % ${NAMESPACES}, ` +
      `fromUnixTimestamp64Milli(${ROWS[0].timestamp}), ${UUID_SQL} FROM numbers(${EARLIER_IDS})`,
  );
  await settle();
  const paths = writeBodies(Number, 'event_id');
  const insert = (batch) =>
    house.run(
      'INSERT INTO db.events SELECT * REPLACE (fromUnixTimestamp64Milli(timestamp) AS timestamp) ' +
        `FROM file('${paths[batch]}', JSONEachRow, '${columns('Int64')}')`,
      true,
    );
  const cost = await costOf(house.pid, () => fromClients(CLIENTS, BATCHES, insert).then(settle));
  const rowsOfOne = await one('SELECT count() FROM db.events FINAL WHERE namespace = 7');
  await house.stop();
  return { ...cost, rowsOfOne };
}

const rows = BATCHES * BATCH_ROWS;
const withIds = await ours('event_id');
const replacing = await peer();
const idsWithoutRows = EARLIER_IDS - BATCH_ROWS;
assert.equal(withIds.accepted, BATCH_ROWS + rows - rows / RESENT_EVERY);
assert.equal(withIds.rowsOfOne + idsWithoutRows / NAMESPACES, replacing.rowsOfOne);
const runs = [
  ['Tallyhouse, with ids', withIds],
  ['Tallyhouse, with the UUIDs in a blob, and so no dedup', await ours('blob5')],
  ['Tallyhouse, without ids', await ours(undefined)],
  ['A ReplacingMergeTree', replacing],
];
printTable(
  `Dedup: ${whole(rows)} events as NDJSON, 5% of them resent, after ${whole(EARLIER_IDS)} ids`,
  ['Run', 'Events a second', 'Ours with ids against it', 'CPU µs an event', 'Peak memory'],
  runs.map(([name, { millis, cpu, bytes }]) => [
    name,
    figure((1000 * rows) / millis),
    times(millis / withIds.millis),
    figure((1000 * cpu) / rows),
    megabytes(bytes),
  ]),
);
console.log(
  `\nThe marks take ${figure(withIds.marksBytes / (withIds.accepted + idsWithoutRows))} bytes on disk for each id.`,
);
