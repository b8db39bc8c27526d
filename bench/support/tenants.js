// Stores with one real part for each (namespace, day), and the same rows in ClickHouse.
import assert from 'node:assert/strict';
import { copyFileSync, linkSync, mkdirSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { encodeBinaryBatch, open } from '../../dist/index.js';
import { BY_DAY, clickhouse, sourceOf } from './clickhouse.js';
import { builtDirectory, DAY, workDirectory } from './measure.js';
import { randomSource, tenant, webEvent } from './rows.js';

export const DAYS = 100;
export const FIRST_DAY = Date.parse('2025-01-01T00:00:00Z');
const ROWS_PER_PART = 100;
const TENANTS_AT_ONCE = 10;

export const UNPACKED = { packBytesMax: 0 };

export function rowsOfTenant(number, days = DAYS) {
  const random = randomSource(number);
  return Array.from({ length: days * ROWS_PER_PART }, (_, n) =>
    webEvent(random, tenant(number), FIRST_DAY + Math.floor(((n + random()) * DAY) / ROWS_PER_PART)),
  );
}

function* groupsOf(parts, days) {
  for (let first = 0; first < parts / days; first += TENANTS_AT_ONCE)
    yield Array.from({ length: TENANTS_AT_ONCE }, (_, n) => first + n);
}

/** A copy that the caller may change. */
export async function ourStore(parts, days = DAYS) {
  const built = await builtDirectory(`ours-${parts}-${days}`, async (directory) => {
    const settings = { ...UNPACKED, ownPartBytesMin: 0, monitorIntervalMs: Number.POSITIVE_INFINITY };
    const store = await open(directory, { settings });
    for (const numbers of groupsOf(parts, days)) {
      await store.write(encodeBinaryBatch(numbers.flatMap((number) => rowsOfTenant(number, days))));
      await store.flush();
    }
    assert.equal((await store.stats()).parts, parts);
    await store.close();
  });
  const copy = workDirectory();
  for (const entry of readdirSync(built, { recursive: true, withFileTypes: true })) {
    const name = join(relative(built, entry.parentPath), entry.name);
    // A store that finds a folder open to others first makes every file in it private.
    if (entry.isDirectory()) mkdirSync(join(copy, name), { recursive: true, mode: 0o700 });
    else (name.startsWith('parts') ? linkSync : copyFileSync)(join(built, name), join(copy, name));
  }
  return copy;
}

export function peerStore(layout, parts, days = DAYS) {
  return builtDirectory(`${layout.replace(/\W+/g, '-')}-${parts}-${days}`, async (directory) => {
    const peer = await clickhouse(directory, layout);
    for (const numbers of groupsOf(parts, days)) {
      await peer.create(numbers);
      await peer.insert(numbers, sourceOf(numbers.flatMap((number) => rowsOfTenant(number, days))));
    }
    if (layout === BY_DAY) await peer.run('OPTIMIZE TABLE db.events FINAL');
    await peer.stop();
  });
}

const textOf = (timeMs) => new Date(timeMs).toISOString().slice(0, 19).replace('T', ' ');

/** A dashboard's query. `from` ends in a WHERE. */
export function topPaths(from, day, days = 1) {
  const [start, end] = [day, day + days].map((n) => textOf(FIRST_DAY + n * DAY));
  const range = `timestamp >= '${start}' AND timestamp < '${end}'`;
  return `SELECT blob1, sum(double1) AS bytes FROM ${from} AND ${range} GROUP BY blob1 ORDER BY bytes DESC, blob1 LIMIT 10`;
}

/** Any tenant and day of the store, so that no cache has seen most of them. */
export function pick(parts, round) {
  const random = randomSource(round);
  return { number: Math.floor((random() * parts) / DAYS), day: Math.floor(random() * DAYS) };
}

export function oneTenant(parts, round) {
  const { number, day } = pick(parts, round);
  return topPaths(`${tenant(number)} WHERE 1`, day);
}
