// What the same log records cost the server at each door that other products use, against NDJSON on /v1/events. It counts the
// processor time of a write, without the flush that follows, which is the same for all. BENCH_ONLY=regex picks doors by name.
import assert from 'node:assert/strict';
import { DOORS, logRecords } from '../support/log-doors.js';
import { isQuick, quantile, timedByCpu, workDirectory } from '../support/measure.js';
import { figure, printTable, times, whole } from '../support/report.js';
import { serve } from '../support/server.js';

const SIZES = [1000, 10_000];
const [WARMING_ROUNDS, ROUNDS] = isQuick ? [2, 3] : [6, 9];
const [BASELINE, ...OTHERS] = Object.keys(DOORS);
const ONLY = new RegExp(process.env.BENCH_ONLY ?? '');

/** The median microseconds for a row, at each size. A server each, so that no door inherits another's compiled code. */
async function measure(door) {
  const server = await serve(workDirectory(), {
    flushIntervalMs: 1e9,
    flushBytes: 2 ** 28,
    headBytesMax: 2 ** 29,
  });
  let sent = 0;
  async function timeWrite(size) {
    const { path, body, headers } = DOORS[door](logRecords(sent, size));
    sent += size;
    const { millis } = await timedByCpu(server.pid, () => server.send('POST', path, body, headers))();
    return (1000 * millis) / size;
  }
  const micros = SIZES.map(() => []);
  for (let round = -WARMING_ROUNDS; round < ROUNDS; round++) {
    for (const [at, size] of SIZES.entries()) {
      const cost = await timeWrite(size);
      if (round >= 0) micros[at].push(cost);
    }
  }
  assert.deepEqual(await server.sql('SELECT toFloat64(count()) FROM _all'), [[sent]]);
  await server.stop();
  return micros.map((costs) => quantile(costs, 0.5));
}

const costs = [];
for (const door of [BASELINE, ...OTHERS.filter((name) => ONLY.test(name))])
  costs.push([door, await measure(door)]);
const [[, baseline]] = costs;
printTable(
  'Processor time for a log record of 16 fields',
  ['Door', ...SIZES.map((size) => `${whole(size)} in a request`)],
  costs.map(([door, micros]) => [
    door,
    ...micros.map((cost, at) => `${figure(cost)} µs, ${times(cost / baseline[at])}`),
  ]),
);
