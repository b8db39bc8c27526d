import { expect, test } from 'vitest';
import { eventually } from '../../support/processes.js';
import {
  countOf,
  DAY,
  ENDLESS_QUERY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  rowsOf,
  tempDirectory,
} from '../../support/store.js';
import { lower } from '../../support/thresholds.js';

async function withTeam(request = {}, { directory, ...options } = {}) {
  const store = await openStore(directory, options);
  for (const name of ['team-a1', 'team-b1'])
    await store.write(name, [{ index1: 'ada', path: `/${name}`, bytes: 5 }], { columns: 'auto' });
  const tokenFor = async (maker, asked) => {
    const made = await maker.createToken(asked);
    return Object.assign(Object.create(store.withToken(made.token)), { made });
  };
  return { store, tokenFor, team: await tokenFor(store, { manage: ['team-a*'], ...request }) };
}

const typeOf = async (promise) => (await failureOf(promise)).type;

test('a manager looks after its own namespaces, and reaches no others', async () => {
  const { store, team } = await withTeam();
  expect(team.made).toMatchObject({
    read: ['team-a*'],
    write: ['team-a*'],
    manage: ['team-a*'],
    madeBy: null,
  });
  const changed = await team.configure('team-a2', { retention: '30d', columns: { order: 'integer' } });
  expect(changed).toMatchObject({ retention: '30d', declared: ['order'] });
  expect(changed).not.toHaveProperty('holds');
  await team.renameColumn('team-a*', 'path', { name: 'url' });
  await team.dropColumn('team-a1', 'bytes');
  expect(await rowsOf(team, 'SELECT url FROM "team-a1"')).toEqual([['/team-a1']]);
  const theirs = await store.erase('team-b1', { index: 'bob' });
  const own = await team.erase('team-a1', { index: 'ada' });
  expect(await countOf(store)).toBe(1);
  expect((await team.erasures()).map(({ namespace }) => namespace)).toEqual(['team-a1', 'team-a1']);
  expect([(await team.erasure(own.id)).id, await typeOf(team.erasure(theirs.id))]).toEqual([
    own.id,
    'not-found',
  ]);

  // The refusal is the same whether or not the namespace exists.
  for (const name of ['team-b1', 'team-b2', 'team-*', '*', '_audit']) {
    for (const attempt of [
      team.configure(name, { retention: '1d' }),
      team.renameColumn(name, 'path', { name: 'url' }),
      team.dropColumn(name, 'path'),
      team.erase(name, { index: 'ada' }),
      team.apply({ namespaces: { [name]: {} } }),
    ].map(failureOf))
      expect((await attempt).message).toBe(`This token may not manage the namespace "${name}".`);
  }
});

test('a manager cannot raise its share, lift a hold, or change its bill', async () => {
  const { store, team } = await withTeam({ ceilings: { retention: '90d' } });
  await store.configure('team-b1', { columns: { later: 'integer' } });
  const settings = { limits: { rowsPerSecond: 100 }, weight: 2, minRetention: '2d', dedupWindow: '40d' };
  await store.apply({
    namespaces: { 'team-a1': { ...settings, retention: '1y' } },
    meters: { traffic: { namespace: 'team-*', aggregation: 'sum', value: 'bytes + later' } },
  });
  await store.placeHold('team-a1', 'secret-case');
  const before = await store.namespace('team-a1');
  for (const attempt of [
    ...[
      { limits: { rowsPerSecond: 101 } },
      { limits: { rowsPerSecond: null } },
      { weight: 3 },
      { minRetention: '3d' },
      { dedupWindow: '1s' },
      { retention: '91d' },
      { retention: null },
      { columns: { later: 'text' } },
    ].flatMap((changes) => [
      team.configure('team-a1', changes),
      team.apply({ namespaces: { 'team-a*': changes } }),
    ]),
    team.configure('team-a9', { weight: 3 }),
    team.renameColumn('team-a1', 'bytes', { name: 'free' }),
    team.renameColumn('team-a1', 'path', { name: 'later' }),
    team.dropColumn('team-a1', 'double1'),
    team.apply({ meters: {} }),
    team.apply({ namespaceDefaults: { 'team-a*': { weight: 9 } } }),
    team.liftHold('team-a1', 'secret-case'),
    team.deleteNamespace('team-a1'),
    team.voidEvents('team-a1', { where: 'true', reason: 'r' }),
    team.setAlert('spend', { kind: 'spend', threshold: 1 }),
  ].map(typeOf))
    expect(await attempt).toBe('forbidden');
  for (const attempt of [team.erase('team-a1', { index: 'ada' }), team.dropColumn('team-a1', 'path')].map(
    failureOf,
  ))
    expect((await attempt).message).toMatch(/^A hold on "team-a1"/);
  expect(await store.namespace('team-a1')).toEqual(before);

  // What is as it was may be said again.
  await team.apply({ namespaces: { 'team-a1': { ...settings, retention: '1y' } } });
  await store.liftHold('team-a1', 'secret-case');
  await team.erase('team-a1', { index: 'ada' });
  await store.purge();
  expect((await store.usage('traffic', {})).data.map(({ quantity }) => quantity)).toEqual(['10']);
});

test("a manager's dry run lists only its own deletions", async () => {
  const { store, team } = await withTeam();
  for (const name of ['team-a1', 'team-b1']) await store.write(name, [{ timestamp: NOW - 9 * DAY }]);
  await store.configure('team-b1', { retention: '2d' });
  const { sweep } = await team.apply({ namespaces: { 'team-a*': { retention: '2d' } } }, { dryRun: true });
  expect([sweep.rows, sweep.deletions.map(({ namespace }) => namespace)]).toEqual([1, ['team-a1']]);
});

test("a manager's dry run flushes nothing, and counts the rows that are not flushed as an admin's would", async () => {
  const { store, team } = await withTeam();
  const daysAgo = (...ages) => ages.map((age) => ({ timestamp: NOW - age * DAY }));
  await store.write('team-a1', daysAgo(9));
  await store.flush();
  await store.write('team-a1', daysAgo(9, 8, 8, 5, 1));
  for (const name of ['team-a2', 'team-a3']) await store.write(name, daysAgo(9));
  await store.placeHold('team-a1', 'case', { from: '2026-03-05' });
  await store.setMeter('rows', { namespace: 'team-a3', aggregation: 'count' });
  await store.write('team-a3', daysAgo(7));
  const preview = async (actor) => {
    const { sweep } = await actor.apply({ namespaces: { 'team-a*': { retention: '2d' } } }, { dryRun: true });
    return [...sweep.deletions, ...sweep.spared].map(({ bytes: _, ...line }) =>
      Object.values(line).join(' '),
    );
  };
  const { parts } = await store.stats();
  const lines = await preview(team);
  expect([lines.length, (await store.stats()).parts]).toEqual([4, parts]);
  expect(lines).toEqual(await preview(store));
});

test('routes, apply and writes count against one namespacesMax', async () => {
  const { team } = await withTeam({ limits: { namespacesMax: 3 } });
  await team.configure('team-a2', {});
  const tooMany = { namespaces: { 'team-a3': {}, 'team-a4': {}, 'team-a5': {} } };
  expect(await typeOf(team.apply(tooMany))).toBe('forbidden');
  await team.apply({ namespaces: { 'team-a1': { retention: '9d' }, 'team-a3': {} } });
  await team.write('team-a4', [{}]);
  for (const attempt of [team.write('team-a5', [{}]), team.configure('team-a5', {})].map(failureOf))
    expect((await attempt).message).toContain('may create 3 namespaces');
});

test('a manager makes no token wider than itself', async () => {
  const { store, team, tokenFor } = await withTeam({ read: ['shared-?'], billing: true });
  expect(team.made).toMatchObject({ read: ['shared-?', 'team-a*'], write: [] });
  for (const request of [
    { read: ['team-*'] },
    { read: ['team-?1'] },
    { read: ['shared-*'] },
    { write: ['team-a1'] },
    { manage: ['shared-1'], read: [] },
    { admin: true },
    { billing: true },
    { manage: ['team-a1'], read: [], ceilings: { views: 1000 } },
  ])
    expect([request, await typeOf(team.createToken(request))]).toEqual([request, 'forbidden']);
  const reader = await tokenFor(team, { read: ['team-a?*', 'shared-?'] });
  expect([reader.made.madeBy, await countOf(reader)]).toEqual([team.made.id, 1]);
  expect(await typeOf(reader.createToken({ read: ['team-a1'] }))).toBe('forbidden');

  const other = await store.createToken({ read: ['team-a1'] });
  expect((await team.tokens()).map(({ id }) => id)).toEqual([reader.made.id]);
  for (const id of [other.id, team.made.id]) {
    expect(await typeOf(team.changeToken(id, { limits: { rowsPerSecond: null } }))).toBe('not-found');
    expect(await typeOf(team.revokeToken(id))).toBe('not-found');
  }
  await team.revokeToken(reader.made.id);
  expect(await typeOf(countOf(reader))).toBe('unauthorized');
});

test('its tokens end with it, also after a restart', async () => {
  const directory = tempDirectory();
  const host = hostAt(NOW);
  const { store, team, tokenFor } = await withTeam({ expiresIn: '2h' }, { directory, host });
  const child = await tokenFor(team, { manage: ['team-a1'], expiresIn: '1y' });
  const grandchild = await tokenFor(child, { read: ['team-a1'] });
  expect([child.made.expiresAt, grandchild.made.expiresAt]).toEqual(Array(2).fill(team.made.expiresAt));
  // Crosses 'team-tokens TEAM_PREFIX_LENGTH'.
  expect(grandchild.made.id.slice(0, 8)).toBe(team.made.id.slice(0, 8));
  await store.close();

  const again = await openStore(directory, { host });
  const running = failureOf(rowsOf(again.withToken(grandchild.made.token), ENDLESS_QUERY));
  await eventually(async () => (await again.queries()).length > 0);
  await again.revokeToken(team.made.id);
  expect([(await running).message, await again.tokens()]).toEqual(['The token was revoked.', []]);
});

test("a team's tokens share its limits, and its ceilings", async () => {
  const limits = { rowsPerSecond: 1, rowsBurst: 4, namespacesMax: 2, resultBytesMax: 1000 };
  const { store, team, tokenFor } = await withTeam({ limits, ceilings: { tokens: 2, alerts: 1, views: 0 } });
  const asked = {
    manage: ['team-a*'],
    limits: { rowsPerSecond: 1000, namespacesMax: 99, resultBytesMax: 1e6 },
  };
  const first = await tokenFor(team, asked);
  const second = await tokenFor(team, asked);
  expect(new Set([team, first, second].map((each) => each.actor().tenant)).size).toBe(1);
  await first.write('team-a2', [{}]);
  await second.write('team-a3', [{}]);
  expect(await typeOf(first.write('team-a4', [{}]))).toBe('forbidden');
  expect(await typeOf(first.configure('team-a4', {}))).toBe('forbidden');
  await first.write('team-a2', [{}]);
  expect(await typeOf(second.write('team-a2', [{}, {}, {}]))).toBe('rate-limited');
  expect(await typeOf(rowsOf(first, "SELECT repeat('x', 2000)"))).toBe('result-too-large');

  const alert = { kind: 'sql', sql: 'SELECT 1' };
  await first.setAlert('one', alert);
  for (const attempt of [
    first.createToken({ read: ['team-a1'] }),
    second.setAlert('two', alert),
    team.setView('one', { sql: 'SELECT 1' }),
  ].map(failureOf))
    expect((await attempt).message).toMatch(/This team may have/);
  expect((await store.changeToken(team.made.id, { ceilings: { tokens: null } })).ceilings).toEqual({
    alerts: 1,
    views: 0,
  });
  lower({ 'team-tokens MAKERS_MAX': 2 });
  await first.createToken({ read: ['team-a1'] });
  expect(await typeOf(first.createToken({ manage: ['team-a1'] }))).toBe('forbidden');
});

test("a team's alerts read only its namespaces, and only its managers see them", async () => {
  const { store, team, tokenFor } = await withTeam();
  const rival = await tokenFor(store, { manage: ['team-b*'] });
  const everything = { kind: 'sql', sql: 'SELECT path AS key FROM _all' };
  await store.setAlert('name', everything);
  await store.checkAlerts();
  expect(await typeOf(team.setAlert('name', everything))).toBe('forbidden');
  expect(await typeOf(team.deleteAlert('name'))).toBe('not-found');
  expect(await typeOf(team.renameColumn('team-a1', 'path', { name: 'url' }))).toBe('forbidden');
  expect(await typeOf(team.setAlert('spy', { kind: 'sql', sql: 'SELECT 1 FROM "team-b1"' }))).toBe(
    'forbidden',
  );
  expect(await typeOf(team.setAlert('quick', { ...everything, every: '59s' }))).toBe('forbidden');

  // What the name found before it was the team's stays hidden.
  await store.deleteAlert('name');
  await team.setAlert('name', { kind: 'sql', sql: "SELECT concat('own', path) AS key FROM _all" });
  expect([await team.firing(), await team.alertHistory()]).toEqual([[], []]);
  await team.renameColumn('team-a1', 'path', { name: 'url' });
  await store.revokeToken(team.made.id);
  await store.checkAlerts();
  const heir = await tokenFor(store, { manage: ['team-a*'] });
  expect(await heir.alerts()).toMatchObject([
    { name: 'name', manage: ['team-a*'], sql: expect.stringContaining('url') },
  ]);
  for (const found of [await heir.firing(), await heir.alertHistory()])
    expect(found.map(({ key }) => key)).toEqual(['own/team-a1']);
  expect([await rival.alerts(), await rival.firing(), await rival.alertHistory()]).toEqual([[], [], []]);

  // Crosses 'alert-watch TEAM_FINDINGS_MAX'.
  await heir.setAlert('name', { kind: 'sql', sql: 'SELECT arrayJoin(range(101)) AS key' });
  await store.checkAlerts();
  expect((await heir.firing()).map(({ summary }) => summary)).toContain(
    'The check of name fails: It finds over 100 things.',
  );
});

test("a team's slow alert holds up nobody else's", async () => {
  lower({ 'alert-watch TEAMS_AT_ONCE': 2 });
  const { store, team, tokenFor } = await withTeam({}, { settings: { billingIntervalMs: 50 } });
  const rival = await tokenFor(store, { manage: ['team-b*'] });
  for (const name of ['a1', 'a2']) await team.setAlert(name, { kind: 'sql', sql: ENDLESS_QUERY });
  await eventually(async () => (await store.queries()).length > 0);
  await store.setAlert('z1', { kind: 'sql', sql: 'SELECT 1' });
  await rival.setAlert('z2', { kind: 'sql', sql: 'SELECT 1' });
  await eventually(async () => (await store.firing()).length === 2);
  expect((await store.firing()).map(({ alert }) => alert)).toEqual(['z1', 'z2']);
});

test('a manager cannot lead writes past a meter', async () => {
  const { store, team } = await withTeam();
  await store.configure('team-a1', { columns: { request: 'event_id' } });
  await store.write('team-a2', [{ usage: { tokens: 1 } }], { columns: 'auto' });
  await store.setMeter('traffic', { namespace: 'team-a1', aggregation: 'sum', value: 'bytes' });
  await store.setMeter('tokens', { namespace: 'team-a*', aggregation: 'sum', value: 'usage.tokens' });
  // Writers that still send "bytes" go on filling it.
  await store.renameColumn('team-a1', 'bytes', { name: 'size' });
  for (const columns of [
    { usage: 'text' },
    { bytes: 'text' },
    { same: 'event_id' },
    { request: null },
    { day: 'timestamp' },
  ])
    expect([columns, await typeOf(team.configure('team-a1', { columns }))]).toEqual([columns, 'forbidden']);
  for (const [from, name] of [
    ['path', 'bytes'],
    ['path', 'usage'],
    ['request', 'other'],
  ])
    expect(await typeOf(team.renameColumn('team-a1', from, { name }))).toBe('forbidden');
  await team.configure('team-a1', { columns: { usag: 'text', request: 'event_id' } });
});

test("a manager cannot change or learn of an alert that reads a column's misfits", async () => {
  const { store, team } = await withTeam();
  await store.write('team-a1', [{ bytes: 'many' }], { columns: 'auto' });
  const misfits = Object.keys((await store.namespace('team-a1')).types).find((name) => /^bytes./.test(name));
  await store.setAlert('secret', { kind: 'sql', sql: `SELECT "${misfits}" FROM "team-a1"` });
  for (const attempt of [
    team.renameColumn('team-a1', 'bytes', { name: 'size' }),
    team.dropColumn('team-a1', 'bytes'),
  ].map(failureOf))
    expect((await attempt).message).toMatch(/^Someone else's alert or view reads/);
});

test("a manager's requests are bounded", async () => {
  const { store, team } = await withTeam();
  // Crosses 'saved-queries SEARCHED_BYTES_PER_STEP'.
  const sql = `SELECT path FROM "team-a1" WHERE bytes IN (${Array(200).fill(1)})`;
  for (const name of 'abcdefgh') await team.setView(name, { sql });
  await store.setAlert('elsewhere', { kind: 'sql', sql: sql.replace('team-a1', 'team-b1') });
  lower({
    'budget UNBROKEN_STEPS_MAX': 5000,
    'configuration TEAM_THINGS_MAX': 4,
    'configuration TEAM_PATTERNS_MAX': 1,
    'team-tokens PATTERN_CHARACTERS_MAX': 10,
  });
  const long = `SELECT ${Array(2000).fill(1)}`;
  for (const [attempt, message] of [
    [() => team.renameColumn('team-a1', 'path', { name: 'url' }), 'take too long to check'],
    [() => team.setView('long', { sql: long }), 'too much to be saved'],
    [() => team.setAlert('long', { kind: 'sql', sql: long }), 'too much to be saved'],
    [() => team.apply({ namespaces: { 'team-a*': {}, 'team-a?': {} } }), '1 pattern'],
    [() => team.apply({ namespaces: { 'team-a*': { dropColumns: [...'wxyz'] } } }), '4 namespaces, columns'],
    [() => team.createToken({ read: ['team-a1', 'team-a2'] }), '10 characters'],
  ])
    expect((await failureOf(attempt())).message).toContain(message);
  expect((await store.renameColumn('team-a1', 'path', { name: 'url' })).views).toHaveLength(8);
});

test("a team's alerts follow a change of its limits", async () => {
  const { store, team } = await withTeam();
  await team.setAlert('wide', { kind: 'sql', sql: "SELECT repeat('x', 2000)" });
  await store.changeToken(team.made.id, { limits: { resultBytesMax: 1000 } });
  expect((await store.checkAlerts()).map(({ alert }) => alert)).toEqual(['_check_failed']);
});

test("a team's changes have a rate, which its reads do not use up", async () => {
  lower({ 'teams CHANGES_PER_SECOND': 0.001, 'teams CHANGES_BURST_MAX': 2 });
  const { store, team, tokenFor } = await withTeam();
  const child = await tokenFor(team, { manage: ['team-a1'] });
  await team.tokens();
  await child.configure('team-a1', { retention: '9d' });
  expect(await typeOf(team.erase('team-a1', { index: 'ada' }))).toBe('rate-limited');
  expect([(await team.tokens()).length, await countOf(store)]).toEqual([1, 2]);
});
