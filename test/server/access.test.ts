import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { PROBLEM } from '../../src/server/openapi.js';
import { ROUTES } from '../../src/server/routes/all.js';
import { hasOldServer, sharedOldServer } from '../features/attach/old-server.js';
import { makeCertificate } from '../support/certificate.js';
import { bearer, sharedServer } from '../support/http.js';
import { canRun } from '../support/outside.js';
import { cli, eventually, serve } from '../support/processes.js';
import { ENDLESS_QUERY, tempDirectory } from '../support/store.js';

const ORIGIN = 'https://app.example.com';
const shared = sharedServer((store) => store.write('web', [{}]), {}, { corsOrigins: [ORIGIN] });
const old = hasOldServer('the routes of attachments') ? sharedOldServer() : undefined;
const create = async (request) => (await shared.send('POST', '/v1/tokens', JSON.stringify(request))).json();

test('every route needs a token, and those for admins refuse a tenant', async () => {
  const { token } = await create({ read: ['*'], write: ['*'] });
  for (const { method, path, isForAdmins, isForBilling, isForManagers } of ROUTES) {
    const statusWith = async (headers) =>
      (await fetch(shared.url + path.replace(/\{\w+\}/g, 'web'), { method, headers })).status;
    expect([path, await statusWith({}), (await statusWith(bearer(token))) === 403]).toEqual([
      path,
      401,
      isForAdmins === true || isForBilling === true || isForManagers === true,
    ]);
  }
});

test('a write past its rate gets 429, with the seconds to wait', async () => {
  const { token } = await create({ write: ['web'], limits: { rowsPerSecond: 1, rowsBurst: 1 } });
  const write = () => shared.send('POST', '/v1/namespaces/web/events', '{}\n'.repeat(1000), bearer(token));
  await write();
  const refusal = await write();
  expect([refusal.status, PROBLEM.parse(await refusal.json()).type]).toEqual([429, 'rate-limited']);
  expect(Number(refusal.headers.get('retry-after'))).toBeGreaterThan(900);
});

test('/openapi.json is valid, and each route answers as it says', async () => {
  const published = await (await fetch(`${shared.url}/openapi.json`)).text();
  expect(await new Validator().validate(JSON.parse(published))).toEqual({ valid: true });
  // It lets a later version add fields to an answer. This version's must all be there.
  const document = JSON.parse(published, (key, value) => {
    if (key === 'responses') expect(JSON.stringify(value)).not.toContain('"additionalProperties":false');
    return value;
  });
  const closed = (schema) =>
    JSON.parse(JSON.stringify(schema), (_, value) =>
      value?.properties ? { ...value, additionalProperties: false } : value,
    );
  expect(
    document.paths['/v1/tokens'].post.requestBody.content['application/json'].schema.properties.read.items
      .pattern,
  ).toContain('*');

  const backup = tempDirectory();
  const { id } = await create({ read: ['web'] });
  const endless = shared.send('POST', '/v1/sql', ENDLESS_QUERY);
  await eventually(async () => (await shared.store.queries()).length > 0);
  await shared.store.configure('doomed', {});
  const plan = { currency: 'USD', charges: [{ name: 'calls', meter: 'calls', model: 'perUnit', price: 1 }] };
  const meter = { namespace: 'web', aggregation: 'count' };
  await shared.store.apply({
    meters: { calls: meter },
    plans: { p: plan },
    customers: { ada: { plan: 'p', start: '2026-01-01' }, bob: { plan: 'p' } },
  });
  await shared.store.setWebhook('refusing', { url: `${shared.url}/nowhere`, feeds: ['statements'] });
  await old?.sql('CREATE TABLE hits ENGINE = MergeTree ORDER BY at AS SELECT toDateTime(1772400000) AS at');
  const values = {
    subject: 'ada',
    number: 1,
    feed: 'statements',
    target: 'webhook:refusing',
    namespace: 'web',
    id,
    name: 'case-1',
  };
  const requests = {
    writeToNamespace: { body: '{}\n1', options: '?on_error=skip' },
    write: { body: '{"namespace":"web"}' },
    query: { body: 'SELECT 1' },
    cancelQuery: { id: (await shared.store.queries())[0].id },
    configureNamespace: { body: '{"columns":{"path":"blob1"},"limits":{"queriesAtOnce":2}}' },
    renameColumn: { column: 'path', body: '{"name":"url"}' },
    dropColumn: { column: 'url' },
    createToken: { body: '{"read":["web"],"index":"ada","expiresIn":"1h"}' },
    voidEvents: { body: '{"where":"true","reason":"r"}', options: '?dry_run=true' },
    erase: { body: '{"index":"ada"}' },
    getErasure: { id: (await shared.store.erase('web', { index: 'bob' })).id },
    deleteNamespace: { namespace: 'doomed' },
    attach: {
      body: JSON.stringify({ server: old?.url, table: 'hits', cutover: '2026-03-08', namespace: 'hits' }),
    },
    setMeter: { body: JSON.stringify(meter) },
    getUsage: { name: 'calls', body: '{"window":"day"}' },
    getTopSubjects: { name: 'calls', body: '{}' },
    customerEvents: { body: '{"meter":"calls","from":"2026-01-01"}' },
    apply: { body: '{"namespaces":{"web":{"retention":"1y"}}}' },
    setPlan: { body: JSON.stringify(plan) },
    setCustomer: { body: '{"plan":"p"}' },
    changeCustomer: { body: '{"discountPercent":5}' },
    previewCustomer: { body: '{"changes":{"discountPercent":10}}' },
    deleteCustomer: { subject: 'bob' },
    setGrant: { body: '{"amount":5}' },
    setOneOff: { body: '{"amount":5,"description":"Setup"}' },
    resumeBilling: { body: '{"statements":[]}' },
    setView: { body: '{"sql":"SELECT 1"}' },
    setAlert: { body: '{"kind":"sql","sql":"SELECT 1"}' },
    setWebhook: { body: JSON.stringify({ url: `${shared.url}/nowhere` }) },
    takeCpuProfile: { body: '{"seconds":0.1}' },
    backup: { body: JSON.stringify({ to: backup }) },
    repair: { body: JSON.stringify({ from: backup }) },
  };
  // Without a restore, billing can be given earlier statements only until it has closed one.
  const resuming = ROUTES.filter(({ name }) => name === 'resumeBilling');
  for (const { method, path, name } of new Set([...resuming, ...ROUTES])) {
    if (old === undefined && path.startsWith('/v1/attachments/')) continue;
    const { body, options = '', ...own } = requests[name] ?? {};
    const response = await shared.send(
      method,
      path.replace(/\{(\w+)\}/g, (_, key) => own[key] ?? values[key]) + options,
      body,
    );
    const described = document.paths[path][method.toLowerCase()].responses[response.status];
    expect([name, described !== undefined]).toEqual([name, true]);
    const schema = described.content?.['application/json']?.schema;
    if (schema?.type !== undefined)
      expect([name, z.fromJSONSchema(closed(schema)).safeParse(await response.json()).error]).toEqual([
        name,
        undefined,
      ]);
  }
  expect((await endless).status).toBe(499);
});

test('CORS lets in the origins that were named, errors included, and no other', async () => {
  const preflight = (origin) =>
    fetch(`${shared.url}/v1/sql`, {
      method: 'OPTIONS',
      headers: {
        origin,
        'access-control-request-method': 'POST',
        'access-control-request-headers': 'authorization',
      },
    });
  const allowed = await preflight(ORIGIN);
  expect([
    allowed.status,
    ...['origin', 'headers'].map((name) => allowed.headers.get(`access-control-allow-${name}`)),
  ]).toEqual([204, ORIGIN, 'authorization']);
  expect((await preflight('https://evil.example')).headers.get('access-control-allow-origin')).toBeNull();
  const refusal = await fetch(`${shared.url}/v1/sql`, { method: 'POST', headers: { origin: ORIGIN } });
  expect([refusal.status, refusal.headers.get('access-control-allow-origin')]).toEqual([401, ORIGIN]);
  expect(refusal.headers.get('access-control-expose-headers')).toContain('Retry-After');
});

test('the command line makes, lists, changes and revokes tokens, in a directory and through a server', async () => {
  for (const place of [
    ['--data', tempDirectory()],
    ['--url', shared.url],
  ]) {
    const run = (...args) => cli(['token', ...args, ...place]);
    const made = await run(
      'create',
      '--name',
      'shop',
      '--read',
      'a*',
      '--read',
      'b,c',
      '--expires',
      place[0] === '--data' ? '1d' : '2999-01-01',
      '--limit',
      'queriesAtOnce=2',
    );
    const [, id] = /^th_(\w{16})_[\w-]{43}\n$/.exec(made.stdout);
    expect((await run('list')).stdout).toMatch(new RegExp(`${id} │ shop +│ a\\* b c .*queriesAtOnce=2`));
    expect(
      JSON.parse((await run('change', id, '--limit', 'queriesAtOnce=none', '--json')).stdout).limits,
    ).toEqual({});
    expect((await run('revoke', made.stdout.trim())).stdout).toBe(`Revoked ${id}.\n`);
    expect(await run('revoke', id)).toMatchObject({
      code: 1,
      stderr: `error: There is no token with the id "${id}".\n`,
    });
  }
  const endless = shared.send('POST', '/v1/sql', ENDLESS_QUERY);
  await eventually(async () => (await shared.store.queries()).length > 0);
  const [{ id }] = JSON.parse((await cli(['queries', 'list', '--json', '--url', shared.url])).stdout);
  await cli(['queries', 'cancel', id, '--url', shared.url]);
  expect((await endless).status).toBe(499);
});

test.runIf(canRun('TLS', ['openssl', 'version']))('it serves HTTPS by flag', async () => {
  const directory = tempDirectory();
  const { cert, key } = makeCertificate('IP:127.0.0.1');
  const { url, stderr } = await serve(join(directory, 'data'), ['--tls-cert', cert, '--tls-key', key]);
  expect([url.slice(0, 6), stderr]).toEqual(['https:', '']);
  const trusting = await cli(['query', 'SELECT 7', '--format', 'CSV', '--url', url], {
    env: { NODE_EXTRA_CA_CERTS: cert },
  });
  expect(trusting.stdout).toBe('7\n');
  expect((await cli(['stats', '--url', url])).stderr).toContain('self-signed certificate');
  const swapped = await cli(['serve', '--data', directory, '--tls-cert', key, '--tls-key', cert]);
  expect(swapped.stderr).toContain('must be a certificate and its key');
});

// In a network of its own, so that nothing else can reach it.
const ALONE = ['unshare', '--user', '--map-root-user', '--net'];
test.runIf(canRun('the warning about TLS', [...ALONE, 'true']))(
  'it warns when it listens beyond loopback without TLS',
  async () => {
    const server = await serve(tempDirectory(), ['--host', '0.0.0.0'], undefined, ALONE);
    await eventually(() => server.stderr.includes('beyond loopback without TLS'));
    expect(JSON.parse(server.stderr)).toMatchObject({ level: 40, host: '0.0.0.0' });
  },
);
