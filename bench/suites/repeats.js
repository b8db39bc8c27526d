// Queries that are asked again: over unchanged rows, and by a dashboard whose window slides while rows arrive.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeBinaryBatch, open } from '../../dist/index.js';
import { BY_DAY, clickhouse, sourceOf } from '../support/clickhouse.js';
import {
  builtDirectory,
  bytesUnder,
  cpuMillis,
  DAY,
  isQuick,
  millisOf,
  quantile,
  race,
  workDirectory,
} from '../support/measure.js';
import { megabytes, ms, printTable, versus, whole } from '../support/report.js';
import { randomSource, tenant, webEvent } from '../support/rows.js';
import { serve } from '../support/server.js';
import { oneTenant, ourStore, peerStore, pick, topPaths, UNPACKED } from '../support/tenants.js';

const SMALL_PARTS = 1000;
const SMALL_QUERIES = 20;
const SMALL_ROUNDS = isQuick ? 200 : 5000;

const ROWS = isQuick ? 600_000 : 12_000_000;
const DAYS = 30;
const BATCH_ROWS = 200_000;
const HOUR = 3_600_000;
/** The rows end yesterday, so the window slides through a day that is still hot. */
const END = (Math.floor(Date.now() / DAY) - 1) * DAY + 12.5 * HOUR;
const WINDOW_MS = DAYS * DAY - 3 * HOUR;
/** The window passes two whole hours in the course of these. */
const REFRESHES = isQuick ? 6 : 32;
const STEP_MS = 3 * 60_000;
const PAUSE_MS = 1000;
const NEW_ROWS = Math.round((ROWS * STEP_MS) / (DAYS * DAY));
const LATE_ROWS = Math.ceil(NEW_ROWS / 20);
const LATE_MS_MAX = 3 * DAY;

/** Each has its keys, its aggregates and its order. */
const PANELS = {
  'A sum by hour': ['toStartOfHour(timestamp)', 'sum(double1)', 'ORDER BY 1'],
  'Requests and mean time by country': ['blob2', 'count(), avg(double2)', 'ORDER BY 1'],
  'Top paths': ['blob1', 'count()', 'ORDER BY 2 DESC, 1 LIMIT 10'],
  'Exact customers by status': ['blob4', 'uniqExact(index1)', 'ORDER BY 1'],
};

function panelSql([key, aggregates, order], from, endMs, time = 'timestamp') {
  const window = `${time} >= toDateTime(${(endMs - WINDOW_MS) / 1000}) AND ${time} < toDateTime(${endMs / 1000})`;
  return `SELECT ${key}, ${aggregates} FROM ${from} AND ${window} GROUP BY 1 ${order}`;
}

function* batches() {
  const random = randomSource(0);
  const timeOf = (row) => END - DAYS * DAY + Math.floor(((row + random()) * DAYS * DAY) / ROWS);
  for (let first = 0; first < ROWS; first += BATCH_ROWS)
    yield Array.from({ length: BATCH_ROWS }, (_, n) => webEvent(random, tenant(0), timeOf(first + n)));
}

function arrivals(refresh, endMs) {
  const random = randomSource(1 + refresh);
  const within = (rows, spanMs) =>
    Array.from({ length: rows }, () =>
      webEvent(random, tenant(0), endMs - 1 - Math.floor(random() * spanMs)),
    );
  return [...within(NEW_ROWS, STEP_MS), ...within(LATE_ROWS, LATE_MS_MAX)];
}

async function untilIdle(pid) {
  for (let before = 0; cpuMillis(pid) - before > PAUSE_MS / 20; await sleep(PAUSE_MS))
    before = cpuMillis(pid);
}

function copyOf(directory) {
  const copy = workDirectory();
  cpSync(directory, copy, { recursive: true });
  return copy;
}

/** The median times of some queries that are asked in turn, ours and the peer's. */
async function raceRepeats(rounds, server, ours, peer, theirs) {
  const run = await peer.tunedFor(theirs[0], Math.min(rounds, 10));
  for (const [at, sql] of [...ours.entries(), ...ours.entries()])
    assert.deepEqual(await server.repeat(sql), (await run(theirs[at])).data);
  const timings = await race(rounds, {
    ours: (round) => server.repeat(ours[round % ours.length]),
    peer: (round) => run(theirs[round % theirs.length]),
  });
  return [timings.ours.p50, timings.peer.p50];
}

async function raceSmallRepeats() {
  const server = await serve(await ourStore(SMALL_PARTS), UNPACKED);
  const peer = await clickhouse(await peerStore(BY_DAY, SMALL_PARTS), BY_DAY);
  const rounds = Array.from({ length: SMALL_QUERIES }, (_, round) => round);
  const ours = rounds.map((round) => oneTenant(SMALL_PARTS, round));
  const theirs = rounds
    .map((round) => pick(SMALL_PARTS, round))
    .map(({ number, day }) => topPaths(peer.from(number), day));
  const millis = await raceRepeats(SMALL_ROUNDS, server, ours, peer, theirs);
  await Promise.all([server.stop(), peer.stop()]);
  return millis;
}

/** A projection is used only if the query's window is in terms of its keys, so that window moves by whole hours. */
async function withProjections(directory) {
  const peer = await clickhouse(copyOf(directory), BY_DAY);
  const bytesBefore = await peer.bytes();
  const buildMillis = await millisOf(async () => {
    for (const [at, [key, aggregates]] of Object.values(PANELS).entries()) {
      const keys = [...new Set(['namespace', 'toStartOfHour(timestamp)', key])];
      await peer.run(
        `ALTER TABLE db.events ADD PROJECTION p${at} (SELECT ${keys}, ${aggregates} GROUP BY ${keys})`,
      );
      await peer.run(`ALTER TABLE db.events MATERIALIZE PROJECTION p${at} SETTINGS mutations_sync = 1`);
    }
  });
  await peer.run('SET force_optimize_projection = 1');
  return { ...peer, buildMillis, addedBytes: (await peer.bytes()) - bytesBefore };
}

const smallRepeats = await raceSmallRepeats();

const ourRows = await builtDirectory(`ours-repeats-${ROWS}-${END}`, async (path) => {
  const store = await open(path, { settings: { writeWaitMsMax: 600_000 } });
  for (const rows of batches()) await store.write(encodeBinaryBatch(rows));
  await store.compact();
  await store.close();
});
const peerRows = await builtDirectory(`peer-repeats-${ROWS}-${END}`, async (path) => {
  const peer = await clickhouse(path, BY_DAY);
  await peer.create([0]);
  for (const rows of batches()) await peer.insert([0], sourceOf(rows));
  await peer.run('OPTIMIZE TABLE db.events FINAL');
  await peer.stop();
});
const directory = copyOf(ourRows);
const server = await serve(directory);
const plain = await clickhouse(copyOf(peerRows), BY_DAY);
const projected = await withProjections(peerRows);

const panels = Object.values(PANELS);
const ourSql = (panel, endMs) => panelSql(panel, `${tenant(0)} WHERE 1`, endMs);
const plainSql = (panel, endMs) => panelSql(panel, plain.from(0), endMs);
const hourlySql = (panel, endMs) => panelSql(panel, plain.from(0), endMs, 'toStartOfHour(timestamp)');
const runPlain = [];
const runProjected = [];
for (const panel of panels) {
  runPlain.push(await plain.tunedFor(plainSql(panel, END), 2));
  runProjected.push(await projected.tunedFor(hourlySql(panel, END), 5));
  // Our engine is as warm as theirs, but has never seen the panel.
  await server.sql(ourSql(panel, END));
}

async function timedByUs(sql) {
  const start = performance.now();
  const data = await server.repeat(sql);
  return { data, millis: performance.now() - start };
}

const systems = [
  {
    pid: server.pid,
    ask: (at, endMs) => timedByUs(ourSql(panels[at], endMs)),
    async add(rows) {
      await server.write(encodeBinaryBatch(rows));
    },
  },
  {
    pid: plain.pid,
    ask: (at, endMs) => runPlain[at](plainSql(panels[at], endMs)),
    add: (rows) => plain.insert([0], sourceOf(rows)),
  },
  {
    pid: projected.pid,
    ask: (at, endMs) => runProjected[at](hourlySql(panels[at], endMs)),
    add: (rows) => projected.insert([0], sourceOf(rows)),
  },
].map((system) => ({ ...system, refreshes: [] }));
const readCpu = () => systems.map(({ pid }) => cpuMillis(pid));
const cpuAtStart = readCpu();
let cpuBefore;

let endMs = END;
for (let refresh = 0; refresh < REFRESHES; refresh++) {
  endMs += STEP_MS;
  const rows = arrivals(refresh, endMs);
  for (const system of systems) await system.add(rows);
  // Time runs faster here than the store's timer for flushes, so every other refresh has a new part, and the rest head rows.
  if (refresh % 2 === 1) await server.send('POST', '/v1/admin/flush');
  const answers = [];
  for (const system of systems.toReversed()) {
    const results = [];
    for (const at of panels.keys()) results.push(await system.ask(at, endMs));
    system.refreshes.push(results.map(({ millis }) => millis));
    answers.unshift(results.map(({ data }) => data));
  }
  assert.deepEqual(answers[0], answers[1]);
  // Our background work falls in here, and slows no peer.
  await sleep(PAUSE_MS);
  if (refresh === 1) {
    await untilIdle(server.pid);
    cpuBefore = readCpu();
  }
}
const cpu = readCpu().map((millis, at) => (millis - cpuBefore[at]) / (REFRESHES - 2));
const stateBytes = bytesUnder(`${directory}/scratch`);
for (const [at, panel] of panels.entries())
  assert.deepEqual((await systems[2].ask(at, endMs)).data, (await plain.run(hourlySql(panel, endMs))).data);

const largeRepeats = await raceRepeats(
  10,
  server,
  panels.map((panel) => ourSql(panel, endMs)),
  plain,
  panels.map((panel) => plainSql(panel, endMs)),
);
const bulk = sourceOf(batches().next().value);
const inserts = await race(5, {
  plain: () => plain.insert([0], bulk),
  projected: () => projected.insert([0], bulk),
});
await Promise.all([server, plain, projected].map((system) => system.stop()));

printTable(
  'A query repeated over unchanged rows',
  ['', 'Tallyhouse', BY_DAY],
  [
    ["A tenant's small query", ...versus(smallRepeats, ms)],
    [`A panel over ${whole(ROWS)} rows`, ...versus(largeRepeats, ms)],
  ],
);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const line = (name, measure) => [
  name,
  ...versus(
    systems.map(({ refreshes }) => measure(refreshes)),
    ms,
  ),
];
const later = (refreshes) => refreshes.slice(2);
printTable(
  `A sliding dashboard over ${whole(ROWS)} rows, with ${NEW_ROWS} new and ${LATE_ROWS} late rows before each of ${REFRESHES} refreshes`,
  ['', 'Tallyhouse', BY_DAY, 'With projections, on whole hours'],
  [
    line('The first refresh', ([first]) => sum(first)),
    line('The second', ([, second]) => sum(second)),
    line('Later ones, median', (all) => quantile(later(all).map(sum), 0.5)),
    line('Later ones, mean', (all) => sum(later(all).flat()) / later(all).length),
    line('Later ones, slowest', (all) => Math.max(...later(all).map(sum))),
    ...Object.keys(PANELS).map((name, at) =>
      line(name, (all) =>
        quantile(
          later(all).map((millis) => millis[at]),
          0.5,
        ),
      ),
    ),
    [
      'CPU of the first two, with the making of states',
      ...versus(
        cpuBefore.map((millis, at) => millis - cpuAtStart[at]),
        ms,
      ),
    ],
    ['CPU of a later one, with its writes and merges', ...versus(cpu, ms)],
  ],
);
printTable(
  'What that costs',
  ['', 'Tallyhouse', 'Projections'],
  [
    ['On disk', megabytes(stateBytes), megabytes(projected.addedBytes)],
    ['Declaring them', '', ms(projected.buildMillis)],
    [
      `An insert of ${whole(BATCH_ROWS)} rows, without and with`,
      '',
      versus([inserts.plain.p50, inserts.projected.p50], ms).join('; '),
    ],
  ],
);
