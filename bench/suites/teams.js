// What a platform team and its teams do, in a store of 30 teams and in one of 300. A team has five namespaces, a pattern of
// defaults, two tokens and three views. It counts the server's processor time.

import assert from 'node:assert/strict';
import { byName, range } from '../support/business.js';
import { isQuick, quantile, timedByCpu, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times } from '../support/report.js';
import { sender, serve } from '../support/server.js';

const SIZES = isQuick ? [3, 30] : [30, 300];
const ROUNDS = 15;

const withJson = (send) => (method, path, body) =>
  send(method, path, typeof body === 'object' ? JSON.stringify(body) : body);
const select = async (send, sql) => (await send('POST', '/v1/sql?format=JSONCompact', sql)).data;

const documentOf = (name, retention) => ({
  namespaces: { [`${name}_*`]: { retention } },
  views: byName(3, (n) => [
    `${name}_view${n}`,
    { sql: `SELECT path, sum(bytes) AS bytes FROM ${name}_${n} GROUP BY path` },
  ]),
});

async function measure(size) {
  const server = await serve(workDirectory());
  const admin = withJson(server.send);
  const costs = {};
  const cpuOf = async (work) => (await timedByCpu(server.pid, work)()).millis;
  async function repeat(name, work) {
    const millis = [];
    for (const round of range(ROUNDS)) millis.push(await cpuOf(() => work(round)));
    costs[name] = quantile(millis, 0.5);
  }

  const namespaceDefaults = byName(size, (n) => [
    `team${n}_*`,
    { retention: '30d', columns: { env: 'text' } },
  ]);
  await admin('POST', '/v1/apply', { namespaceDefaults });
  const teams = [];
  async function addTeam(name) {
    const made = await admin('POST', '/v1/tokens', { manage: [`${name}_*`], ceilings: { retention: '90d' } });
    const send = withJson(sender(server.port, made.token, server.agent));
    await send('POST', '/v1/tokens', { read: [`${name}_*`] });
    const rows = range(5).map((n) => ({ namespace: `${name}_${n}`, env: 'prod', path: '/', bytes: n }));
    await send('POST', '/v1/events?columns=auto', rows);
    await send('POST', '/v1/apply', documentOf(name, '30d'));
    teams.push({ name, send });
  }
  for (const n of range(size - 1)) await addTeam(`team${n}`);
  costs['Add the last team'] = await cpuOf(() => addTeam(`team${size - 1}`));

  const ofTeam = (name, work) => repeat(`A team: ${name}`, (round) => work(teams[round % size], round));
  await ofTeam('applies a shorter retention', ({ name, send }, round) =>
    send('POST', '/v1/apply', documentOf(name, `${29 - round}d`)),
  );
  await ofTeam('sets a view', ({ name, send }, round) =>
    send('PUT', `/v1/views/${name}_new${round}`, { sql: `SELECT ${round}` }),
  );
  await ofTeam('makes a token', ({ name, send }) => send('POST', '/v1/tokens', { read: [`${name}_0`] }));
  await ofTeam('creates a namespace by a write', ({ name, send }, round) =>
    send('POST', `/v1/namespaces/${name}_more${round}/events`, { env: 'test' }),
  );
  await ofTeam('queries a view', ({ name, send }, round) =>
    select(send, `SELECT *, ${round} FROM ${name}_view1`),
  );
  await ofTeam('lists its views', ({ send }) => send('GET', '/v1/views'));
  for (const table of ['tables', 'columns'])
    await ofTeam(`reads system.${table}`, ({ send }) => select(send, `SELECT name FROM system.${table}`));

  await repeat('The admin: applies all defaults again', () =>
    admin('POST', '/v1/apply', { namespaceDefaults }),
  );
  const namespaces = byName(size, (n) => [`team${n}_*`, { weight: 1 }]);
  await repeat('The admin: applies a pattern for each team', () =>
    admin('POST', '/v1/apply', { namespaces }),
  );
  await repeat('The admin: lists all tokens', () => admin('GET', '/v1/tokens'));
  for (const table of ['tables', 'columns'])
    await repeat(`The admin: reads system.${table}`, () => select(admin, `SELECT name FROM system.${table}`));
  assert.deepEqual(await select(teams[0].send, 'SELECT * FROM team0_view2'), [['/', 2]]);
  await server.stop();
  return costs;
}

const [few, many] = [await measure(SIZES[0]), await measure(SIZES[1])];
printTable(
  `Processor time, from ${SIZES[0]} teams to ${SIZES[1]}`,
  ['What', 'Median'],
  Object.keys(few).map((name) => [
    name,
    `${figure(few[name])} → ${ms(many[name])}, ${times(many[name] / few[name])}`,
  ]),
);
