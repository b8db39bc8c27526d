// Everyday calls through the library, HTTP and the command line, in a store and in one ten times as large.
// BENCH_ONLY=regex picks calls by name.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { RemoteServer } from '../../dist/api/remote/remote-server.js';
import { remoteStore } from '../../dist/api/remote/remote-store.js';
import { encodeBinaryBatch, open } from '../../dist/index.js';
import {
  businessStore,
  configurationAt,
  dateOf,
  NO_JOBS,
  range,
  SCALES,
  sizeAt,
  TODAY,
} from '../support/business.js';
import { tallyhouse, urlOf } from '../support/command.js';
import { DAY, millisOf, quantile, workDirectory } from '../support/measure.js';
import { figure, ms, printTable, times, whole } from '../support/report.js';
import { serve, TOKEN } from '../support/server.js';

const ROUNDS = 3;
const ONLY = new RegExp(process.env.BENCH_ONLY ?? '');
const FROM = dateOf(TODAY - 30 * DAY);

async function allPages(list, keyOf) {
  const all = [];
  for (let page; page === undefined || page.length === 1000; all.push(...page))
    page = await list(all.length === 0 ? {} : { after: keyOf(all.at(-1)) });
  return all;
}

/**
 * Each call has its name, its form in the library, and its command. They get a number that no other call of that name gets in the
 * same store. The work of the `flat` ones is the same at every scale, and that of the `growing` ones grows with the store.
 */
function callsAt(scale) {
  const { customers, teams } = sizeAt(scale);
  const configuration = configurationAt(scale);
  const file = join(workDirectory(), 'billing.yaml');
  writeFileSync(file, stringify(configuration, { aliasDuplicateObjects: false }));
  const withLength = async (length, list) => assert.equal((await list).length, length);
  const subject = (n) => `customer-${n}`;
  const topPaths = (n) => `SELECT blob1, count(), ${n} FROM team${n % teams} GROUP BY 1`;
  const flat = [
    [
      "A small tenant's query",
      async (store, n) => (await store.stream(topPaths(n), { format: 'JSON', params: {} })).body.toArray(),
      (n) => ['query', topPaths(n)],
    ],
    [
      "Change a namespace's retention",
      (store, n) => store.configure('team1', { retention: `${500 + n}d` }),
      (n) => ['namespace', 'set', 'team1', '--retention', `${500 + n}d`],
    ],
    [
      'Make a token',
      (store) => store.createToken({ read: ['team1'] }),
      () => ['token', 'create', '--read', 'team1'],
    ],
    [
      "One customer's usage",
      (store, n) => store.usage('bytes', { from: FROM, subjects: [subject(n)] }),
      (n) => ['usage', 'bytes', '--from', FROM, '--subject', subject(n)],
    ],
    [
      "One customer's draft",
      (store, n) => store.draft(subject(n)),
      (n) => ['statement', 'draft', subject(n)],
    ],
    ["One customer's first balance", (store, n) => store.balance(subject(n)), (n) => ['balance', subject(n)]],
    ['One statement', (store, n) => store.statement(n + 1), (n) => ['statement', 'show', n + 1]],
    [
      "One customer's statements",
      (store, n) => store.statements({ customer: subject(n) }),
      (n) => ['statement', 'list', '--customer', subject(n)],
    ],
    [
      'Change a discount',
      (store, n) => store.changeCustomer(subject(n), { discountPercent: 5 }),
      (n) => ['customer', 'set', subject(n), '--discount-percent', 5],
    ],
    [
      'Give credit',
      (store, n) => store.setGrant(subject(n), 'gift', { amount: 5 }),
      (n) => ['grant', 'set', subject(n), 'gift', '--amount', 5],
    ],
  ];
  const growing = [
    ['Count what is stored', (store) => store.stats(), () => ['stats']],
    ['List the namespaces', (store) => store.namespaces(), () => ['namespace', 'list']],
    ['List the views', (store) => withLength(teams, store.views()), () => ['view', 'list']],
    ['List the tokens', (store) => store.tokens(), () => ['token', 'list']],
    [
      'List the customers',
      (store) =>
        withLength(
          customers,
          allPages(
            (page) => store.customers(page),
            (last) => last.subject,
          ),
        ),
      () => ['customer', 'list'],
    ],
    [
      'List the statements',
      (store) =>
        allPages(
          (page) => store.statements(page),
          (last) => last.number,
        ),
      () => ['statement', 'list', '--format', 'csv'],
    ],
    [
      'Draft every customer',
      (store) =>
        allPages(
          (page) => store.drafts(page),
          (last) => last.customer,
        ),
      () => ['statement', 'draft'],
    ],
    [
      "Every customer's usage",
      (store) => store.usage('bytes', { from: FROM, groupBy: ['subject'] }),
      () => ['usage', 'bytes', '--from', FROM, '--group-by', 'subject'],
    ],
    [
      "Every customer's usage by day",
      (store) => store.usage('calls', { from: FROM, window: 'day', groupBy: ['subject'] }),
      () => ['usage', 'calls', '--from', FROM, '--window', 'day', '--group-by', 'subject'],
    ],
    ['Find unbilled usage', (store) => store.unbilledUsage(), () => ['billing', 'unbilled']],
    ['List what needs attention', (store) => store.attention()],
    ['Sum the revenue', (store) => store.revenue()],
    [
      'Apply the whole file, as a dry run',
      (store) => store.apply(configuration, { dryRun: true }),
      () => ['apply', file, '--dry-run'],
    ],
    [
      'Void an event by its id',
      (store, n) => store.voidEvents('api', { eventIds: [`req-2-${n}`], reason: 'A test' }),
      (n) => ['void', 'api', '--event-id', `req-2-${n}`, '--reason', 'A test', '--yes'],
    ],
    ['Report on storage', (store) => store.storage(), () => ['storage']],
    ['Preview a sweep', (store) => store.previewSweep(), () => ['sweep', '--dry-run']],
    ['Ask the doctor', (store) => store.doctor()],
  ];
  const chosen = (calls) => calls.filter(([name]) => ONLY.test(name));
  return { flat: chosen(flat), growing: chosen(growing) };
}

/** The median of a few rounds, after one that warms up. An event arrives before each, so that no whole answer is reused. */
async function medianOf(work, { store, first = 0 } = {}) {
  const millis = [];
  for (const round of range(ROUNDS + 1)) {
    await store?.write('api', encodeBinaryBatch([{ index1: 'customer-0' }]), {});
    millis.push(await millisOf(() => work(first + round)));
  }
  return quantile(millis.slice(1), 0.5);
}

/** For each call, its time through the library, HTTP, and a command that asks the server. */
async function measure(scale) {
  const calls = Object.values(callsAt(scale)).flat();
  const millis = Object.fromEntries(calls.map(([name]) => [name, []]));
  const library = await open(await businessStore(scale), { settings: NO_JOBS, warm: true });
  for (const [name, call] of calls)
    millis[name].push(await medianOf((n) => call(library, n), { store: library }));
  await library.close();

  const directory = await businessStore(scale);
  const server = await serve(directory, NO_JOBS);
  const remote = remoteStore(new RemoteServer(urlOf(server), TOKEN));
  for (const [name, call, command] of calls) {
    millis[name].push(await medianOf((n) => call(remote, n), { store: remote }));
    if (command !== undefined)
      millis[name].push(
        await medianOf((n) => tallyhouse([...command(n), '--url', urlOf(server)]), {
          store: remote,
          first: ROUNDS + 1,
        }),
      );
  }
  const starts = {
    'Node alone': await medianOf(() => execFileSync(process.execPath, ['-e', ''])),
    '`--version`': await medianOf(() => tallyhouse(['--version'])),
    '`stats --url`': await medianOf(() => tallyhouse(['stats', '--url', urlOf(server)])),
  };
  await server.stop();
  for (const command of [
    ['stats'],
    ['query', 'SELECT count() FROM team1 WHERE double1 > 0'],
    ['statement', 'draft', 'customer-1'],
  ])
    starts[`\`${command[0]} --data\``] = await medianOf(() => tallyhouse([...command, '--data', directory]));
  return { ...millis, starts };
}

const small = await measure(SCALES[0]);
const large = await measure(SCALES[1]);
const growth = (from, to) => (from === undefined ? '' : `${figure(from)} → ${ms(to)}, ${times(to / from)}`);
const [few, many] = SCALES.map(sizeAt);
const sizes = Object.keys(few).map((name) => `${whole(few[name])} → ${whole(many[name])} ${name}`);
printTable(
  `A command from start to end, with ${sizes.join(', ')}`,
  ['Command', 'Takes'],
  Object.keys(small.starts).map((name) => [name, growth(small.starts[name], large.starts[name])]),
);
for (const [kind, calls] of Object.entries(callsAt(SCALES[0])))
  printTable(
    kind === 'flat' ? 'Calls whose work stays the same' : 'Calls whose work grows tenfold',
    ['Call', 'Library', 'HTTP', 'Command, with --url'],
    calls.map(([name]) => [name, ...range(3).map((at) => growth(small[name][at], large[name][at]))]),
  );
