// test/docs/walks.test.ts bills the sample, as the README does.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sampleEvents, startOfLastMonthMs } from '../../src/cli/demo/sample.js';
import { cli } from '../support/processes.js';
import { tempDirectory } from '../support/store.js';

test.each([
  ['2027-01-01T00:00:00Z', '2026-12'],
  ['2027-03-31T23:59:59Z', '2027-02'],
])('the sample that is made at %s lies in %s', (now, month) => {
  const events = sampleEvents(startOfLastMonthMs(Date.parse(now)));
  expect(new Set(events.map(({ timestamp }) => timestamp.slice(0, 7)))).toEqual(new Set([month]));
});

test('the sample replaces no file, and names a place that it cannot write to', async () => {
  const directory = tempDirectory();
  const own = join(directory, 'billing.yaml');
  writeFileSync(own, 'my prices');
  expect(await cli(['sample', directory])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('billing.yaml exists already'),
  });
  expect(await cli(['sample', own])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Cannot write the sample to ${own}`),
  });
  expect(readdirSync(directory)).toEqual(['billing.yaml']);
  expect(readFileSync(own, 'utf8')).toBe('my prices');
});

test('a second import of the sample stores nothing, and suggests no --import-id, which its ids would defeat', async () => {
  const directory = tempDirectory();
  const data = tempDirectory();
  await cli(['sample', directory]);
  const load = (...flags) =>
    cli(['import', join(directory, 'events.ndjson'), '--namespace', 'api', '--data', data, ...flags]);
  await load();
  expect((await load()).stdout).toMatch(/Left out 4,000 rows .* had stored already\.\n$/);
  await load('--skip', 'event_id', '--import-id', 'bare');
  expect((await load('--skip', 'event_id', '--import-id', 'bare')).stdout).toContain(
    'give it an --import-id',
  );
});
