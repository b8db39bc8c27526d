import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cli, serve } from '../support/processes.js';
import { tempDirectory } from '../support/store.js';

const [, WALK_THROUGH] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/billing.md', 'utf8'));

/** A server's own run would close the drafts before they are looked at. */
const NO_SCHEDULE = ['--set', 'billingIntervalMs=3600000'];

async function withLog() {
  const data = tempDirectory();
  const folder = tempDirectory();
  writeFileSync(
    join(folder, 'access.csv'),
    'time,client,bytes\n2015-05-17T10:05:03Z,=ada,150000000\n2015-05-18T10:05:03Z,bob,\n2015-05-19T10:05:03Z,=ada,50000000\n',
  );
  await cli([
    'import',
    join(folder, 'access.csv'),
    '--namespace',
    'web',
    '--timestamp',
    'time',
    '--index',
    'client',
    '--data',
    data,
  ]);
  return { data, folder };
}

test.each(['--data', '--url'])("the manual's way from a log to statements works with %s", async (way) => {
  const { data } = await withLog();
  const place = [way, way === '--url' ? (await serve(data, NO_SCHEDULE)).url : data];
  const run = async (args, input) => {
    const { code, stdout, stderr } = await cli([...args.split(' '), ...place], { input });
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  };
  expect(await run('apply - --dry-run', WALK_THROUGH)).toMatch(
    /^\+ meter bandwidth\n.*Would make 3 changes/s,
  );
  expect(await run('meter list')).toContain('There are no meters');
  expect(await run('apply -', WALK_THROUGH)).toContain('Made 3 changes.');
  expect(await run('apply -', WALK_THROUGH)).toBe('Made 0 changes; 3 already up to date.\n');
  expect(await run('usage bandwidth --window month --group-by subject')).toMatch(/=ada\W+200000000/);
  expect(await run('statement draft')).toContain('2 statements, 0.02 USD');
  expect(await run('billing close')).toMatch(/closed [02] statements/);
  expect(await run('statement list --format csv')).toMatch(/,"?'=ada"?,.*,200000000,0\.02/);
  expect(await run('statement show 1')).toContain('Statement 1 for =ada, 2015-05-01 to 2015-05-31');
  expect(await run('statement show 1 --format html')).toContain('<table');
  expect(await run('apply -', WALK_THROUGH.replace('0.09', '0.123456789012'))).toMatch(
    /charges.0.prices.0.price: "0.09" -> "0.123456789012".*To correct earlier usage/s,
  );
  expect(await run('customer set bob --plan standard --timezone Europe/Paris')).toContain(
    'calendar, Europe/Paris',
  );
  await run('customer set bob --external-id cus_1 --name Bob');
  expect(JSON.parse(await run('customer set bob --name= --json'))).toMatchObject({
    plan: 'standard',
    timeZone: 'Europe/Paris',
    externalId: 'cus_1',
    name: null,
  });
  expect(await run('billing status')).toContain('have the plan standard');
  expect(await run('webhook set ops http://127.0.0.1:9/hook --feed statements')).toMatch(/^whsec_/);
  for (const args of [
    'plan list',
    'customer list',
    'alert check',
    'alert history',
    'delivery list',
    'webhook delete ops',
    'customer delete bob',
  ])
    expect(await run(args)).not.toBe('');
});

test('a file is applied whole or not at all, and a fault is told by its line', async () => {
  const { data, folder } = await withLog();
  const path = join(folder, 'tallyhouse.yaml');
  const apply = (text, ...flags) => {
    writeFileSync(path, text);
    return cli(['apply', path, '--data', data, ...flags]);
  };
  for (const [text, words] of [
    [
      WALK_THROUGH.replace('value: bytes', 'value: bites'),
      /line \d+: Field "meters.bandwidth.value": Unknown column "bites".*Did you mean "bytes"/,
    ],
    [
      WALK_THROUGH.replace('plan: standard', 'plan: standart'),
      /line \d+: Field "billing": There is no plan "standart"/,
    ],
    ['namespaces:\n  web:\n    retention: 30\n', /line 3: Field "namespaces.web.retention"/],
    ['namespaces:\n  web: {}\n  web: {}\n', /line 3: "web" is there twice/],
    [WALK_THROUGH.replace('1000000000', '1,000'), /line 7: "000" stands alone.*a number has no comma/],
    [WALK_THROUGH.replace('web', 'wbe'), /line 2: .*no namespace "wbe". Its first event.*Did you mean "web"/],
    ['meters:\n\ta: 1\n', /line 2: Tabs/],
    ['namespaces:\n  "w*": {retention: 7d}\n', /shortens the retention of web.*would delete 3 rows.*--yes/s],
  ])
    expect(await apply(text)).toMatchObject({ code: 1, stderr: expect.stringMatching(words) });
  expect((await cli(['meter', 'list', '--data', data])).stdout).toContain('There are no meters');

  const text = `${WALK_THROUGH}customers:\n  007: {plan: standard, externalId: 0042}\nnamespaces:\n  "*": {weight: 2}\n  new: {weight: 3}\n`;
  const { changes } = JSON.parse(
    (await apply(Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'), '--json')).stdout,
  );
  const valueOfField = (name, field) =>
    changes.find((change) => change.name === name).fields.find((each) => each.field === field).after;
  expect([
    valueOfField('web', 'weight'),
    valueOfField('new', 'weight'),
    valueOfField('007', 'externalId'),
  ]).toEqual([2, 3, '0042']);
});

test('what did not happen is said, and what failed gives an exit code', async () => {
  const { url } = await serve(tempDirectory());
  const run = (args, input) => cli([...args.split(' '), '--url', url], { input });
  const receiver = createServer((_, response) => response.writeHead(404).end()).listen(0, '127.0.0.1');
  onTestFinished(() => void receiver.close());
  await once(receiver, 'listening');
  await run(`webhook set ops http://127.0.0.1:${receiver.address().port}`);
  const file = (price, more = '') => `
plans:
  pro: {currency: USD, effectiveFrom: 2026-01-01, ${more} charges: [{name: Base, model: flat, price: ${price}}]}
alerts:
  broken: {kind: sql, sql: "SELECT arrayJoin(range(10001)) AS key"}`;
  await run('apply -', file(1));
  expect((await run('apply -', file(2))).stdout).toContain('add "replacesVersion: 2"');
  expect((await run('apply -', file(2, 'replacesVersion: 2,'))).stdout).toContain('2026-01-01');
  expect(await run('billing close')).toMatchObject({ code: 0, stdout: expect.stringContaining('--start') });
  expect(await run('alert check')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('_check_failed'),
  });
  expect(await run('delivery send')).toMatchObject({ code: 1, stdout: expect.stringContaining('was 404') });
});
