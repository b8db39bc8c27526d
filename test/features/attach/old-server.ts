import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { startClickhouseServer } from '../../../scripts/clickhouse-server.js';
import { canRun } from '../../support/outside.js';

export { READER } from '../../../scripts/clickhouse-server.js';

// It has no option that only prints something.
export const hasOldServer = (suite) => canRun(suite, ['sh', '-c', 'command -v clickhouse-server']);

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** One real ClickHouse server, on a free port of the loopback interface, for a whole file of tests. */
export function sharedOldServer() {
  const old = {
    insert: (table, rows) =>
      old.sql(
        `INSERT INTO ${table} FORMAT JSONEachRow\n${rows.map((row) => JSON.stringify(row)).join('\n')}`,
      ),
    /** Changes the reader's profile, until the test ends. */
    async setProfile(settings) {
      onTestFinished(() => old.setReaderProfile({}));
      await old.setReaderProfile(settings);
    },
  };
  let directory = '';
  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'tallyhouse-old-'));
    Object.assign(old, await startClickhouseServer(directory));
  });
  afterAll(async () => {
    await old.stop();
    rmSync(directory, { recursive: true, force: true });
  });
  return old;
}

/** Stands between the store and the server. It notes each statement, and may hold it up or change its answer. Checks of the profile just pass. */
export async function relayTo(old) {
  const relay = { statements: [], before: async () => {}, answer: (_sql, bytes, out) => out.end(bytes) };
  const server = createServer(async (incoming, out) => {
    const sql = String(await buffer(incoming));
    const isNoted = !sql.includes('system.settings');
    if (isNoted) {
      relay.statements.push(sql);
      await relay.before(sql);
    }
    request(old.url, { method: 'POST', headers: incoming.headers, agent: false }, async (response) => {
      out.statusCode = response.statusCode;
      if (isNoted) relay.answer(sql, await buffer(response), out);
      else response.pipe(out);
    })
      .on('error', () => out.destroy())
      .end(sql);
  });
  relay.url = `http://127.0.0.1:${await listening(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  return relay;
}

export const isFetch = (sql) => sql.endsWith('RowBinary');
