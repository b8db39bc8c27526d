import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { systemHost } from '../../src/base/host/system-host.js';
import { open } from '../../src/index.js';
import { pooledBackends } from './engine-pool.js';

export const DAY = 86_400_000;
export const NOW = Date.parse('2026-03-10T12:00:00Z');

/** Nothing happens in the background, so a test decides when to flush and merge. */
export const QUIET = {
  flushIntervalMs: Number.POSITIVE_INFINITY,
  mergeIntervalMs: Number.POSITIVE_INFINITY,
  monitorIntervalMs: Number.POSITIVE_INFINITY,
  purgeIntervalMs: Number.POSITIVE_INFINITY,
  billingIntervalMs: Number.POSITIVE_INFINITY,
};

const makeDirectory = () => mkdtempSync(join(tmpdir(), 'tallyhouse-test-'));
const removeDirectory = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

export function tempDirectory() {
  const path = makeDirectory();
  onTestFinished(() => removeDirectory(path));
  return path;
}

/** The real disk and timers, with a time of day that the test sets. */
export function hostAt(timeMs, disk = {}) {
  const host = {
    timeMs,
    disk: { ...systemHost.disk, ...disk },
    random: systemHost.random,
    clock: { ...systemHost.clock, now: () => host.timeMs },
  };
  return host;
}

/** The same where time really passes as `timeMs` is turned. */
export function turnedHost(timeMs = NOW, disk = {}) {
  const host = hostAt(timeMs, disk);
  host.clock.micros = () => (host.timeMs - timeMs) * 1000;
  return host;
}

export function recordingLogger() {
  const lines = [];
  const record = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, info: record('info'), warn: record('warn'), error: record('error') };
}

/** Options for a test that looks at the engines' processes or folders. Other stores borrow engines from a pool. */
export const OWN_ENGINES = { backends: undefined };

function openQuietly(directory, { settings, ...given }) {
  const options = { host: hostAt(NOW), ...given, settings: { ...QUIET, ...settings } };
  return open(directory, { backends: pooledBackends(directory, options), ...options });
}

export async function openStore(directory = tempDirectory(), options = {}) {
  const store = await openQuietly(directory, options);
  onTestFinished(() => store.close());
  return store;
}

/** One store for a whole file of tests, as `shared.store`. */
export function sharedStore(fill = async () => {}, settings = {}) {
  const shared = {};
  beforeAll(async () => {
    shared.directory = makeDirectory();
    shared.store = await openQuietly(shared.directory, { settings });
    await fill(shared.store);
  });
  afterAll(async () => {
    await shared.store.close();
    removeDirectory(shared.directory);
  });
  return shared;
}

export async function resultText(store, sql, options) {
  return text((await store.stream(sql, options)).body);
}

/** The rows of a result as arrays. */
export async function rowsOf(store, sql, params) {
  return JSON.parse(await resultText(store, sql, { format: 'JSONCompact', params })).data;
}

export async function countOf(store, from = '_all') {
  return Number((await rowsOf(store, `SELECT count() FROM ${from}`))[0][0]);
}

export const partFiles = (directory) => readdirSync(join(directory, 'parts')).sort();

export const failureOf = (promise) =>
  promise.then(
    () => {
      throw new Error('Expected a failure');
    },
    (error) => error,
  );

/** What follows FROM to repeat each row 100^levels times, in little memory. */
export const repeated = (levels) =>
  Array.from({ length: levels }, (_, n) => `ARRAY JOIN range(100) AS r${n}`).join(' ');

export const ENDLESS_QUERY = `SELECT sum(sipHash64(r0, r1, r2, r3, r4, r5)) FROM (SELECT 1) ${repeated(6)}`;

/** One call that takes minutes, and never looks for a cancellation. */
export const DEAF_QUERY =
  "SELECT match(repeat('ab', 1000000), concat('(a|b)*a', repeat('(a|b)', 9000), 'c'))";

/** The storage under an open store, for a test that must reach past the library's methods. */
export const storageOf = (store) => store.context().store;
