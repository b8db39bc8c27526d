import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger, Tallyhouse } from '../../api/index.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { withConnection } from '../connection.js';
import { HISTORY_MS, playHistory } from './history.js';
import { generateEvents, randomQuery } from './traffic.js';

const MARKER_FILE = 'demo';
const WRITE_EVERY_MS = 1000;
const QUERY_EVERY_MS = 4000;

/** Gives a new demo directory its history. Call it before the store is opened to serve. */
export async function prepareDemo(directory: string, logger: Logger): Promise<void> {
  const marker = join(directory, MARKER_FILE);
  const { namespaces } = await withConnection({ data: directory }, true, (store) => store.stats());
  if (namespaces > 0 && existsSync(marker)) return;
  if (namespaces > 0)
    throw new TallyhouseError(
      'conflict',
      `${directory} holds real data. Give --demo a directory of its own.`,
    );
  await writeFile(marker, 'This store holds generated traffic.\n', { mode: 0o600 });
  console.error("Making the demo's two weeks of history. This is done once.");
  await playHistory(directory, logger);
}

/** Fills in the traffic since the last start, then keeps writing and querying. Returns a function that stops that. */
export async function startDemo(store: Tallyhouse, logger: Logger): Promise<() => void> {
  const session = store.asServerAdmin();
  const sql = 'SELECT toUInt32(max(timestamp)) AS newest FROM _all';
  let writtenUntil = ((await session.query<{ newest: number }>(sql)).data[0]?.newest ?? 0) * 1000;
  const catchUp = (): Promise<unknown> => {
    const from = Math.max(writtenUntil, Date.now() - HISTORY_MS);
    writtenUntil = Math.max(from, Date.now());
    return session.write(generateEvents(from, writtenUntil), { onError: 'skip' });
  };
  await catchUp();
  const warn = (err: unknown): void => logger.warn({ err }, "The demo's own traffic failed");
  const timers = [
    setInterval(() => catchUp().catch(warn), WRITE_EVERY_MS),
    setInterval(() => session.query(randomQuery()).catch(warn), QUERY_EVERY_MS),
  ];
  return () => timers.forEach(clearInterval);
}
