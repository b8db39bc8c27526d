import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { EngineProcess } from '../../src/base/engine/engine-process.js';
import { enginesIn, eventually } from '../support/processes.js';
import { ENDLESS_QUERY, failureOf, OWN_ENGINES, openStore, rowsOf, tempDirectory } from '../support/store.js';
import { lower } from '../support/thresholds.js';

test('an engine that outgrows its memory is killed, and the query fails as out of memory', async () => {
  lower({ 'child-engine BASE_RESIDENT_BYTES': 0 });
  const store = await openStore(undefined, { ...OWN_ENGINES, settings: { queryMemoryBytesMax: 2 ** 25 } });
  expect((await failureOf(store.query(ENDLESS_QUERY))).type).toBe('query-memory');
});

test('a query is run only so many times on engines that die', async () => {
  lower({ 'child-engine ATTEMPTS_MAX': 1 });
  const directory = tempDirectory();
  const store = await openStore(directory, OWN_ENGINES);
  await store.ready();
  const failing = failureOf(store.query(ENDLESS_QUERY));
  await eventually(async () => (await store.queries())[0]?.state === 'running');
  process.kill(enginesIn(directory)[0].pid, 'SIGKILL');
  expect((await failing).type).toBe('unavailable');
  expect(await rowsOf(store, 'SELECT 1')).toEqual([[1]]);
});

test('of what a dying engine printed, the end is kept', async () => {
  lower({ 'engine-process STDERR_LENGTH_KEPT': 10 });
  const directory = join(tempDirectory(), 'engine');
  const settings = { 'config-file': join(directory, 'broken.yaml') };
  mkdirSync(directory);
  writeFileSync(settings['config-file'], 'not a configuration');
  const options = { directory, sessions: 1, settings, residentBytesMax: 2 ** 30, niceness: 0 };
  const { message } = await failureOf(EngineProcess.start(options, directory));
  expect(message).toMatch(/SIGKILL\. .{1,3}engine'$/s);
});
