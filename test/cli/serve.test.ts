import { execSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { cli, enginesIn, eventually, serve } from '../support/processes.js';
import { Random, scaled, seedFor } from '../support/random.js';
import { DAY, DEAF_QUERY, failureOf, tempDirectory } from '../support/store.js';

const BUSY = [
  'flushBytes=40000',
  'sharedPartsMax=2',
  'mergeIntervalMs=20',
  'checkpointIntervalMs=30',
  'logSegmentBytesMax=30000',
].flatMap((setting) => ['--set', setting]);
const ROWS_PER_REQUEST = 20;

/** Writes numbered requests from four clients until the server is gone. */
function load(server, requests) {
  const write = async () => {
    for (let isUp = true; isUp; ) {
      const request = requests.push('unknown') - 1;
      const rows = Array.from({ length: ROWS_PER_REQUEST }, (_, n) => ({
        namespace: `n${n % 7}`,
        timestamp: Date.now() - (n % 4) * DAY,
        double1: request,
        double2: n,
      }));
      const response = await server.send('POST', '/v1/events', JSON.stringify(rows)).catch(() => undefined);
      if (response !== undefined) requests[request] = response.status === 200 ? 'acknowledged' : 'refused';
      isUp = response !== undefined;
      await response?.arrayBuffer().catch(() => {});
    }
  };
  return Promise.all([write(), write(), write(), write()]);
}

async function expectEachOnce(server, requests) {
  const stored = await server.sql(
    'SELECT double1, toUInt32(count()), toUInt32(uniqExact(double2)) FROM _all GROUP BY double1',
  );
  expect(
    stored.filter(([, rows, distinct]) => rows !== ROWS_PER_REQUEST || distinct !== ROWS_PER_REQUEST),
  ).toEqual([]);
  const present = new Set(stored.map(([request]) => request));
  const wrong = [...requests.entries()].filter(
    ([request, outcome]) => outcome !== 'unknown' && present.has(request) !== (outcome === 'acknowledged'),
  );
  expect(wrong).toEqual([]);
}

test('after kill -9 under load, every acknowledged row is there exactly once', {
  timeout: scaled(120_000),
}, async () => {
  const random = new Random(seedFor('kill -9'));
  const directory = tempDirectory();
  const requests = [];
  for (let round = 0; round < scaled(6); round++) {
    const server = await serve(directory, BUSY);
    await expectEachOnce(server, requests);
    const [writing, before] = [load(server, requests), requests.length];
    await eventually(() => requests.length > before + 100);
    await sleep(random.int(0, 1500));
    await server.stop('SIGKILL');
    await writing;
  }
  const server = await serve(directory);
  await expectEachOnce(server, requests);
  expect((await (await server.send('GET', '/v1/stats')).json()).parts).toBeGreaterThan(0);
});

test('SIGTERM under load ends with code 0, loses nothing and leaves no engine', async () => {
  const directory = tempDirectory();
  const requests = [];
  const server = await serve(directory, BUSY);
  const writing = load(server, requests);
  await eventually(() => requests.length > 200);
  expect(await server.stop('SIGTERM')).toEqual([0, null]);
  await writing;
  expect(enginesIn(directory)).toEqual([]);
  expect(server.stderr).not.toMatch(/"level":[45]0/);
  await expectEachOnce(await serve(directory), requests);
});

test('a busy engine does not outlive a server that is killed', async () => {
  const directory = tempDirectory();
  const server = await serve(directory);
  const asked = server.sql(DEAF_QUERY).catch(() => {});
  await sleep(500);
  expect(enginesIn(directory)).toHaveLength(1);
  await server.stop('SIGKILL');
  await Promise.all([asked, eventually(() => enginesIn(directory).length === 0)]);
});

test('without a token in the environment, one is made, kept for its owner alone, and not printed', async () => {
  const directory = tempDirectory();
  const first = await serve(directory, [], {});
  const token = readFileSync(join(directory, 'admin-token'), 'utf8').trim();
  expect(statSync(join(directory, 'admin-token')).mode & 0o777).toBe(0o600);
  await first.stop('SIGTERM');
  expect(first.stdout + first.stderr).not.toContain(token);
  const second = await serve(directory, [], {});
  expect(
    (await second.send('GET', '/v1/stats', undefined, { authorization: `Bearer ${token}` })).status,
  ).toBe(200);
});

test('--data on a directory that a server holds names --url, and a port in use names --port', async () => {
  const directory = tempDirectory();
  const server = await serve(directory);
  expect(await cli(['query', 'SELECT 1', '--data', directory])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--url'),
  });
  const second = await cli(['serve', '--data', tempDirectory(), '--port', new URL(server.url).port]);
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('--port') });
});

test("the demo's curl line works as printed, and the demo keeps out of real data", async () => {
  const demo = await serve(tempDirectory(), ['--demo'], {});
  await eventually(() => demo.stdout.includes('curl'));
  const lines = execSync(`${/curl .*/.exec(demo.stdout)[0]} --silent --noproxy '*'`, { encoding: 'utf8' })
    .trim()
    .split('\n');
  expect(lines.map((line) => Number(JSON.parse(line).requests) > 100)).toEqual([true, true, true, true]);

  const directory = tempDirectory();
  const real = await serve(directory);
  await real.send('POST', '/v1/namespaces/web/events', '{}');
  await real.stop('SIGTERM');
  expect((await failureOf(serve(directory, ['--demo']))).message).toContain('holds real data');
});
