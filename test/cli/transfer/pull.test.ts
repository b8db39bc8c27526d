/** The source is a second Tallyhouse, behind a relay that can refuse as Cloudflare does. */
import { expect, test } from 'vitest';
import { Dataset, PULLED_COLUMNS } from '../../../src/cli/pull/dataset.js';
import { pullDataset } from '../../../src/cli/pull/pull-dataset.js';
import { SqlApi } from '../../../src/cli/pull/sql-api.js';
import { sharedServer } from '../../support/http.js';
import { listenWith } from '../../support/listen.js';
import { cli, TOKEN } from '../../support/processes.js';
import { Random, seedFor } from '../../support/random.js';
import {
  DAY,
  failureOf,
  hostAt,
  NOW,
  openStore,
  rowsOf,
  sharedStore,
  tempDirectory,
} from '../../support/store.js';
import { newNamespace } from './support.js';

const HOUR = 3_600_000;
const source = sharedServer(async (store) => {
  const random = new Random(seedFor('pull'));
  const row = (timestamp, _sample_interval) => ({
    timestamp,
    _sample_interval,
    index1: random.pick(['a', 'b']),
    blob20: `é'"\n`,
    double20: random.int(0, 3) / 10,
  });
  await store.write('my-data', [
    ...random.times(20, 20, () => row(NOW - 1000 * random.int(86_400, 80 * 86_400), 1)),
    ...random.times(200, 200, () => row(NOW - 1000 * random.int(1, 4 * 3600), random.pick([1, 10]))),
    ...Array(70).fill(row(NOW - 2 * HOUR, 5)),
  ]);
});
const destination = sharedStore();

const contentOf = ({ store }, namespace, where = '1') =>
  rowsOf(
    store,
    `SELECT timestamp, _sample_interval, index1, blob20, double20 FROM "${namespace}" WHERE ${where} ORDER BY ALL`,
  );

function pull(namespace, { api = source.url, token = TOKEN, pause = async () => {}, ...options } = {}) {
  const dataset = new Dataset(
    new SqlApi({ api, account: 'abc', token, requestsPerSecond: 1e6, pause }),
    'my-data',
  );
  return pullDataset(dataset, destination.store, {
    namespace,
    fromMs: 0,
    toMs: NOW,
    pageRows: 50,
    ...options,
  });
}

/** `answerFor` may answer in the source's place, with a status, headers and a body. */
function relay(answerFor) {
  let requests = 0;
  return listenWith(async (sql, response, request) => {
    const real = await (await source.send('POST', request.url, sql)).text();
    const [status, headers, body] = answerFor(++requests, sql, real) ?? [200, {}, real];
    response.writeHead(status, headers).end(body);
  });
}

test('every row arrives once with its time and weight, though one second has more than a page', async () => {
  const namespace = newNamespace();
  const original = await contentOf(source, 'my-data');
  const events = original.reduce((sum, [, weight]) => sum + weight, 0);
  expect(await pull(namespace)).toMatchObject({ accepted: 290, events, resumed: false });
  expect(await contentOf(destination, namespace)).toEqual(original);
});

test('runs that fail, overlap, or page differently store nothing twice', async () => {
  const namespace = newNamespace();
  await pull(namespace, { fromMs: NOW - 3 * HOUR, toMs: NOW - 2 * HOUR + 600_000, pageRows: 20 });
  expect(await contentOf(destination, namespace)).toEqual(
    await contentOf(
      source,
      'my-data',
      "timestamp >= '2026-03-10 09:00:00' AND timestamp < '2026-03-10 10:10:00'",
    ),
  );
  const api = await relay((request) => (request > 3 ? [500, {}, 'Oops'] : undefined));
  expect((await failureOf(pull(namespace, { api }))).message).toMatch(
    /answered 500, 4 times: Oops\. The pull stopped after/,
  );
  expect(await pull(namespace, { pageRows: 1000 })).toMatchObject({ resumed: true });
  expect(await pull(namespace, { pageRows: 33, fromMs: NOW - 90 * DAY })).toMatchObject({ accepted: 0 });
  expect(await contentOf(destination, namespace)).toEqual(await contentOf(source, 'my-data'));
});

test('a --to in the last minutes waits for the rows that are still on their way', async () => {
  const namespace = newNamespace();
  const toMs = Math.floor(Date.now() / 1000) * 1000;
  const fromMs = toMs - (toMs % HOUR) - HOUR;
  let waitedMs = 0;
  const pause = async (waitMs) => {
    waitedMs += waitMs;
  };
  const row = Object.fromEntries(PULLED_COLUMNS.map(({ name }) => [name, 1]));
  const late = { ...row, timestamp: new Date(toMs - 1000).toISOString() };
  const api = await listenWith((_sql, response) => {
    response.end(JSON.stringify({ data: Date.now() + waitedMs >= toMs + 4 * 60_000 ? [late] : [] }));
  });
  const store = await openStore(tempDirectory(), { host: hostAt(toMs) });
  const dataset = new Dataset(
    new SqlApi({ api, account: 'abc', token: TOKEN, requestsPerSecond: 1e6, pause }),
    'my-data',
  );
  expect(await pullDataset(dataset, store, { namespace, fromMs, toMs, pageRows: 50 })).toMatchObject({
    accepted: 1,
  });
});

test('429 is waited out, for as long as Retry-After says or ever longer', async () => {
  // Crosses 'sql-api BUSY_RETRIES_MAX'.
  const refusals = { 2: [429, { 'retry-after': '300' }], 4: [429], 5: [429] };
  const pauses = [];
  const options = {
    api: await relay((request) => refusals[request]),
    pause: async (waitMs) => void pauses.push(waitMs),
    pageRows: 1000,
  };
  expect(await pull(newNamespace(), options)).toMatchObject({ accepted: 290 });
  expect(pauses).toEqual([300_000, 1000, 2000]);
  expect(await failureOf(pull(newNamespace(), { api: await relay(() => [429]) }))).toMatchObject({
    type: 'rate-limited',
  });
});

test('nothing is lost to a service that samples long ranges more coarsely, and cuts its answers short', async () => {
  const api = await relay((_, sql, real) => {
    const [from, to] = sql.match(/(?<=toDateTime\()\d+/g).map(Number);
    const answer = JSON.parse(real);
    const isCoarse = to - from > 3600 && answer.data.length > 15;
    const coarse = answer.data
      .filter((_, at) => at % 3 === 1)
      .map((row) => ({ ...row, _sample_interval: 3 * row._sample_interval }));
    return [
      200,
      {},
      JSON.stringify(isCoarse ? { data: coarse } : { ...answer, data: answer.data.slice(0, 80) }),
    ];
  });
  const namespace = newNamespace();
  await pull(namespace, { api, pageRows: 1000 });
  expect(await contentOf(destination, namespace)).toEqual(await contentOf(source, 'my-data'));
});

test('nothing is lost to a coarse sample that has no rows', async () => {
  const api = await relay((_, sql) => {
    const [from, to] = sql.match(/(?<=toDateTime\()\d+/g).map(Number);
    return to - from > 86_400 ? [200, {}, '{"data": []}'] : undefined;
  });
  expect(await pull(newNamespace(), { api, pageRows: 1000 })).toMatchObject({ accepted: 290 });
});

test('a wrong token, answer or range is refused with its cause', async () => {
  const refusal = async (options) => (await failureOf((async () => pull(newNamespace(), options))())).message;
  expect(await refusal({ token: 'wrong-secret' })).toMatch(/^(?!.*wrong-secret).*refused the token/);
  expect(await refusal({ api: await relay(() => [200, {}, '<html>']) })).toContain('it is not JSON');
  expect(await refusal({ api: await relay(() => [302, { location: source.url }]) })).toContain(
    'answered 302',
  );
  expect(await refusal({ fromMs: NOW - 1000 })).toContain('whole hour');
  expect(await refusal({ toMs: 4e12 })).toContain('future');
});

test('the commands pull a dataset, export it to a pipe, and import from one', async () => {
  const data = ['--data', tempDirectory()];
  const from = [
    '--api',
    source.url,
    '--account',
    'abc',
    '--requests-per-second',
    '1000',
    '--to',
    '2026-03-11',
  ];
  const pulled = await cli(['pull', 'my-data', ...from, '--json', ...data], {
    env: { CLOUDFLARE_API_TOKEN: TOKEN },
  });
  expect(JSON.parse(pulled.stdout)).toMatchObject({ namespace: 'my-data', accepted: 290 });
  const { stdout: input } = await cli(['export', 'my-data', '--format', 'csv', ...data]);
  const imported = await cli(['import', '-', '--namespace', 'back', '--url', source.url], { input });
  expect(imported).toMatchObject({ code: 0, stdout: expect.stringContaining('Imported 290 rows') });
  expect(await contentOf(source, 'back')).toEqual(await contentOf(source, 'my-data'));
});
