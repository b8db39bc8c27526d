import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { cli, enginesIn, eventually, serve } from '../support/processes.js';
import { Random, seedFor } from '../support/random.js';
import { DEAF_QUERY, tempDirectory } from '../support/store.js';
import { BUSY, killRounds, Traffic } from '../support/traffic.js';

test('after kill -9 under load, every acknowledged row is there exactly once, also when all are resent', async () => {
  await killRounds(new Random(seedFor('kill -9')), 4);
});

test('SIGTERM under load ends with code 0, loses nothing and leaves no engine', async () => {
  const directory = tempDirectory();
  const traffic = new Traffic();
  const server = await serve(directory, BUSY);
  const writing = traffic.load(server);
  await eventually(() => traffic.outcomes.length > 200);
  expect(await server.stop('SIGTERM')).toEqual([0, null]);
  await writing;
  expect(enginesIn(directory)).toEqual([]);
  expect(server.stderr).not.toMatch(/"level":[45]0/);
  await traffic.expectEachOnce(await serve(directory));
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

test('a kept token that the variable has replaced does not work again at a start without the variable', async () => {
  const directory = tempDirectory();
  const path = join(directory, 'admin-token');
  await (await serve(directory, [], {})).stop('SIGTERM');
  const replaced = readFileSync(path, 'utf8').trim();
  await (await serve(directory)).stop('SIGTERM');
  const server = await serve(directory, [], {});
  const statusWith = async (token) =>
    (await server.send('GET', '/v1/stats', undefined, { authorization: `Bearer ${token}` })).status;
  expect(await statusWith(replaced)).toBe(401);
  expect(await statusWith(readFileSync(path, 'utf8').trim())).toBe(200);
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
