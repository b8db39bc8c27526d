// A server that tells its parent the most processor time that its main thread has spent without a turn of the event loop.
import { existsSync, readFileSync } from 'node:fs';
import { silentLogger } from '../../dist/base/host/loggers.js';
import { open } from '../../dist/index.js';
import { startServer } from '../../dist/server/server.js';
import { TOKEN } from './server.js';

/** Linux counts each thread's time, which other programs then do not add to. Elsewhere the wall clock must do. */
const SCHEDSTAT = '/proc/thread-self/schedstat';
const threadMillis = existsSync(SCHEDSTAT)
  ? () => Number.parseInt(readFileSync(SCHEDSTAT, 'latin1'), 10) / 1e6
  : () => performance.now();

// Only requests do anything, so each figure is that of its own request.
const never = ['flush', 'merge', 'sweep', 'billing'].map((job) => [`${job}IntervalMs`, Infinity]);
const settings = { ...Object.fromEntries(never), flushBytes: 2 ** 30, headBytesMax: 2 ** 30 };
const store = await open(process.argv[2], { settings, warm: true });
const server = await startServer(store, {
  host: '127.0.0.1',
  port: 0,
  adminToken: TOKEN,
  logger: silentLogger,
});

let last = threadMillis();
let longest = 0;
setInterval(() => {
  const now = threadMillis();
  longest = Math.max(longest, now - last);
  last = now;
}, 1);

process.on('message', async ({ tokens = 0 }) => {
  for (let made = 0; made < tokens; made += 500)
    await Promise.all(Array.from({ length: 500 }, () => store.createToken({ read: ['none'] })));
  setTimeout(() => {
    process.send({ longest });
    longest = 0;
  }, 20);
});
process.on('disconnect', () => store.close().finally(() => process.exit()));
process.send({ url: server.url });
