// A server whose time of day runs fast, while its timers and its measurements keep real time.
import { systemHost } from '../../dist/base/host/system-host.js';
import { open } from '../../dist/index.js';
import { startServer } from '../../dist/server/server.js';
import { TOKEN } from './server.js';

const { directory, startMs, speed, settings } = JSON.parse(process.argv[2]);
const host = {
  ...systemHost,
  clock: { ...systemHost.clock, now: () => Math.floor(startMs + speed * performance.now()) },
};
const complain = (fields, message) => process.send({ complaint: `${message} ${fields.err?.message ?? ''}` });
const logger = { info() {}, warn: complain, error: complain };
const store = await open(directory, { host, logger, settings, warm: true });
const { url } = await startServer(store, { host: '127.0.0.1', port: 0, adminToken: TOKEN, logger });
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
process.send({ port: new URL(url).port });
