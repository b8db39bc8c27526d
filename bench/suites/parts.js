// One tenant's one-day query, and the time to open, as the other tenants' parts pile up.
import { writeFileSync } from 'node:fs';
import { latencyChart } from '../support/chart.js';
import { BY_DAY, clickhouse, LAYOUTS } from '../support/clickhouse.js';
import { compareNew, warmUp } from '../support/compare.js';
import { isQuick, race, residentBytes, warmPageCache } from '../support/measure.js';
import { figure, megabytes, ms, printTable, times, whole } from '../support/report.js';
import { serve } from '../support/server.js';
import { oneTenant, ourStore, peerStore, pick, topPaths, UNPACKED } from '../support/tenants.js';

const PEER_SIZES = isQuick ? [1000] : [1000, 10_000, 30_000];
const SIZES = [...PEER_SIZES, isQuick ? 2000 : 160_000];
const MOST = SIZES.at(-1);
const ROUNDS = isQuick ? 40 : 200;
const OURS = 'Tallyhouse';

async function opened(start, ask) {
  const begin = performance.now();
  const system = await start();
  await ask(system);
  return Object.assign(system, {
    openMillis: performance.now() - begin,
    openBytes: residentBytes(system.pid),
  });
}

async function openOurs(parts) {
  const directory = await ourStore(parts);
  const server = await opened(
    () => serve(directory, UNPACKED),
    (started) => started.sql(oneTenant(parts, 0)),
  );
  await warmUp(server, (round) => oneTenant(parts, round));
  return Object.assign(server, { directory });
}

const results = Object.fromEntries([OURS, ...LAYOUTS].map((name) => [name, new Map()]));
/** `ours` is what Tallyhouse took in the same race. */
const note = (name, parts, { openMillis, openBytes }, p50, ours = p50) =>
  results[name].set(parts, { openMillis, openBytes, p50, ours });

async function raceWithPeer(server, layout, parts) {
  const directory = await peerStore(layout, parts);
  const sqlOf = (peer, round) => topPaths(peer.from(pick(parts, round).number), pick(parts, round).day);
  const peer = await opened(
    () => clickhouse(directory, layout),
    (started) => started.run(sqlOf(started, 0)),
  );
  for (const each of [directory, `${server.directory}/parts`]) warmPageCache(each);
  const ourSqlOf = (round) => oneTenant(parts, round);
  const [ours, theirs] = await compareNew(ROUNDS, server, ourSqlOf, peer, (round) => sqlOf(peer, round));
  note(layout, parts, peer, theirs, ours);
  if (layout === BY_DAY) note(OURS, parts, server, ours);
  await peer.stop();
}

for (const parts of PEER_SIZES) {
  const server = await openOurs(parts);
  for (const layout of LAYOUTS) await raceWithPeer(server, layout, parts);
  await server.stop();
}

const largest = await openOurs(MOST);
warmPageCache(`${largest.directory}/parts`);
const alone = await race(ROUNDS, { ours: (round) => largest.sql(oneTenant(MOST, round)) });
note(OURS, MOST, largest, alone.ours.p50);
await largest.stop();

function printBySize(title, key, format) {
  const cell = (name, parts) => {
    const value = results[name].get(parts)?.[key];
    if (value === undefined) return '';
    const ours = key === 'p50' ? results[name].get(parts).ours : results[OURS].get(parts)[key];
    return name === OURS ? format(value) : `${format(value)}, ${times(value / ours)}`;
  };
  printTable(
    title,
    ['', ...SIZES.map(whole)],
    Object.keys(results).map((name) => [name, ...SIZES.map((parts) => cell(name, parts))]),
  );
}
printBySize('p50 of the query for one tenant, by (namespace, day) pairs stored', 'p50', ms);
printBySize(
  'From starting the process to the first answer',
  'openMillis',
  (millis) => `${figure(millis / 1000)} s`,
);
printBySize('Memory at that point, of all processes', 'openBytes', megabytes);

if (!isQuick) {
  const series = Object.entries(results).map(([name, sizes]) => [
    name,
    [...sizes].map(([parts, { p50 }]) => [parts, p50]),
  ]);
  const chart = latencyChart("One tenant's one-day query: median milliseconds", Object.fromEntries(series));
  writeFileSync(new URL('../../docs/latency.svg', import.meta.url), chart);
}
