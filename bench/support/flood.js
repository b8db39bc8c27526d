// A tenant that sends heavy queries and writes as fast as it may, waiting as each 429 asks. It is a process of its own,
// so that its work does not count as the quiet tenant's waiting.
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeBinaryBatch } from '../../dist/index.js';
import { randomSource, webEvent } from './rows.js';
import { sender, unseen } from './server.js';

const { port, token, queriers, writers, batchRows, isJson } = JSON.parse(process.argv[2]);
const send = sender(port, token);
const random = randomSource(2);
const rows = Array.from({ length: batchRows }, () => webEvent(random, 'loud', Date.now()));
const body = isJson
  ? Buffer.from(rows.map((row) => JSON.stringify(row)).join('\n'))
  : encodeBinaryBatch(rows);
const HEAVY =
  'SELECT index1, blob1, uniqExact(double1), quantileExact(0.99)(double2) FROM loud GROUP BY ALL ORDER BY 3 DESC LIMIT 10';

const done = { queries: 0, rows: 0 };
async function repeat(kind, amount, path, makeBody) {
  for (;;) {
    try {
      await send('POST', path, makeBody());
      done[kind] += amount;
    } catch (error) {
      if (error.status !== 429) throw error;
      await sleep(error.retryAfterMs);
    }
  }
}

for (let n = 0; n < queriers; n++) void repeat('queries', 1, '/v1/sql', () => unseen(HEAVY));
for (let n = 0; n < writers; n++) void repeat('rows', batchRows, '/v1/events', () => body);
process.send('started');
process.on('message', () => process.send(done, () => process.exit()));
