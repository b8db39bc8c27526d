// Each kind of record that teams have, set and checked through the library or through a server's client.
import { expect } from 'vitest';
import { failureOf, resultText } from './store.js';

const writeOne = (session, namespace) => session.write(namespace, Buffer.from('{"env":"prod"}'), {});

/** `connect` gives a token's session. It returns what `expectTeamKept` needs. */
export async function setUpTeam(admin, connect, name = 'team-a') {
  await admin.apply({
    namespaceDefaults: { 'team-*': { retention: '30d', columns: { env: 'text' } } },
    views: { everything: { sql: 'SELECT namespace FROM _all' } },
  });
  const manager = await admin.createToken({
    manage: [`${name}*`],
    ceilings: { retention: '90d', views: 1 },
    limits: { namespacesMax: 2 },
  });
  const team = connect(manager.token);
  const reader = await team.createToken({ read: [`${name}*`] });
  await team.configure(`${name}1`, {});
  await writeOne(team, `${name}1`);
  await team.setView(`${name}-some`, { sql: 'SELECT * FROM everything LIMIT {most:UInt8}' });
  return { name, manager, reader };
}

/** It ends by revoking the team's tokens. */
export async function expectTeamKept(admin, connect, { name, manager, reader }) {
  const team = connect(manager.token);
  const readView = async () =>
    resultText(connect(reader.token), `SELECT * FROM "${name}-some"(most = 5)`, {
      format: 'TSV',
      params: {},
    });
  expect(await readView()).toBe(`${name}1\n`);
  await writeOne(team, `${name}2`);
  expect(await admin.namespace(`${name}2`)).toMatchObject({ retention: '30d', declared: ['env'] });
  for (const [attempt, words] of [
    [() => team.configure(`${name}1`, { retention: '1y' }), 'up to 90d'],
    [() => team.setView(`${name}-more`, { sql: 'SELECT 1' }), 'may have 1 view'],
    [() => writeOne(team, `${name}3`), 'may create 2 namespaces'],
    [() => team.deleteView('everything'), 'no view'],
  ])
    expect((await failureOf(attempt())).message).toContain(words);
  await admin.revokeToken(manager.id);
  expect((await failureOf(readView())).type).toBe('unauthorized');
}
