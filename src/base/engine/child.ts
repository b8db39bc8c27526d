/** The program of an engine child: embedded ClickHouse and nothing else. It holds no state worth saving. */

import { createRequire } from 'node:module';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type * as Chdb from 'chdb';
import { messageOf } from '../errors/tallyhouse-error.js';
import { systemHost } from '../host/system-host.js';
import { type ChildOptions, encodeTrailer, pipeDescriptors, type Reply, type Request } from './protocol.js';
import { quoteText } from './quote.js';

// Importing it as a module takes a tenth of a second longer.
const { Session }: typeof Chdb = createRequire(import.meta.url)('chdb');

const MEMORY_CHECK_MS = 100;
const KILL_REPEAT_MS = 50;

// process.exit() would wait for a busy engine.
function die(): void {
  process.kill(process.pid, 'SIGKILL');
}

process.on('disconnect', die);
process.on('uncaughtException', (error) => {
  console.error(messageOf(error));
  die();
});
if (!process.connected) die();

// The parts that it writes are for their owner alone.
process.umask(0o077);

const options: ChildOptions = JSON.parse(process.argv[2] as string);
const control = connect(options.settings);
/** Small statements have connections of their own, since a SETTINGS clause would add a tenth to their cost. */
const connections = { small: [] as Chdb.Session[], other: [] as Chdb.Session[] };
const trailerPipes: Socket[] = [];
/** The running statements by tag, with the processor time that each has used so far. */
const running = new Map<string, number>();
const { clock } = systemHost;
let cpuMicrosShared = 0;
let controlQueue: Promise<unknown> = Promise.resolve();

// Ctrl-C and service managers signal the whole process group, and the store still has work to finish.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

function connect(settings: ChildOptions['settings']): Chdb.Session {
  const connectionArgs = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  return new Session(options.directory, { connectionArgs });
}

function reply(message: Reply): void {
  process.send?.(message);
}

/**
 * Splits the processor time since the last call among the running statements. Call it before each change of
 * `running`.
 */
function shareCpuTime(): void {
  const now = clock.cpuMicros();
  for (const [tag, micros] of running) running.set(tag, micros + (now - cpuMicrosShared) / running.size);
  cpuMicrosShared = now;
}

// Only `queryAsync` keeps this thread free. chdb's streaming call would run subqueries on it.
async function run(request: Extract<Request, { kind: 'run' }>): Promise<void> {
  const { session, tag, sql, format, isSmall } = request;
  const pipe = pipeDescriptors(session);
  const output = format === undefined ? '' : ` INTO OUTFILE '/dev/fd/${pipe.engine}' APPEND FORMAT ${format}`;
  const pairs = Object.entries(request.settings).map(
    ([name, value]) => `${name} = ${typeof value === 'string' ? quoteText(value) : value}`,
  );
  const settings = pairs.length > 0 ? ` SETTINGS ${pairs.join(', ')}` : '';
  const start = clock.micros();
  let error: string | undefined;
  shareCpuTime();
  running.set(tag, 0);
  try {
    const alike = isSmall ? connections.small : connections.other;
    alike[session] ??= connect({ ...options.settings, ...(isSmall && options.smallSettings) });
    await alike[session].queryAsync(`/*${tag}*/${sql}${output}${settings}`, { format: 'Null' });
  } catch (failure) {
    error = messageOf(failure);
  }
  shareCpuTime();
  const cost = { micros: clock.micros() - start, cpuMicros: running.get(tag) ?? 0 };
  running.delete(tag);
  if (error !== undefined) reply({ kind: 'failed', session, error });
  trailerPipes[session] ??= new Socket({ fd: pipe.trailer, readable: false });
  trailerPipes[session].write(encodeTrailer({ cost, hasFailed: error !== undefined }, tag));
}

/** The control session takes one statement at a time. A failure gives no rows. */
function queryControl(sql: string): Promise<string> {
  const answer = controlQueue
    .then(() => control.queryAsync(sql, { format: 'TabSeparatedRaw' }))
    .then((result) => result.text())
    .catch(() => '');
  controlQueue = answer;
  return answer;
}

async function reportProgress(): Promise<void> {
  const rows = await queryControl(
    `SELECT extract(query, '^/[*]([0-9a-f]+)'), (read_rows, read_bytes, written_rows, written_bytes, memory_usage) FROM system.processes`,
  );
  const counters = Object.fromEntries(rows.split('\n').map((row) => row.split('\t')));
  reply({ kind: 'progress', counters });
}

// KILL misses a statement that is not in the engine's process list yet, so it is repeated until that one
// ends.
async function cancel(tag: string): Promise<void> {
  while (running.has(tag)) {
    await queryControl(`KILL QUERY WHERE startsWith(query, '/*${tag}*/') ASYNC`);
    await sleep(KILL_REPEAT_MS);
  }
}

process.on('message', (request: Request) => {
  if (request.kind === 'run') void run(request);
  else if (request.kind === 'cancel') void cancel(request.tag);
  else void reportProgress();
});
setInterval(() => {
  if (process.memoryUsage.rss() > options.residentBytesMax) reply({ kind: 'over-memory' });
}, MEMORY_CHECK_MS);
reply({ kind: 'ready' });
