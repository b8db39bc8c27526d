import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { canRun } from '../../support/outside.js';
import { eventually } from '../../support/processes.js';

export const READER = { user: 'migration_reader', password: 'pa55/w@rd%?x' };

// It has no option that only prints something.
export const hasOldServer = (suite) => canRun(suite, ['sh', '-c', 'command -v clickhouse-server']);

const userXml = (name, password, profile) =>
  `<${name}><password>${password}</password><profile>${profile}</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></${name}>`;

/** Its zone is not UTC, so its days and partitions are not ours. The reader may neither write nor change a setting. */
const configOf = (port, profile = '') => `<yandex>
  <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port>
  <path>./data/</path><timezone>Asia/Tokyo</timezone><mark_cache_size>67108864</mark_cache_size>
  <logger><level>error</level><console>1</console></logger>
  <users_config>config.xml</users_config><quotas><default/></quotas>
  <profiles><default/><reading><readonly>1</readonly>${profile}</reading></profiles>
  <users>${userXml('default', '', 'default')}${userXml(READER.user, READER.password, 'reading')}</users>
</yandex>`;

async function listening(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** One real ClickHouse server, on a free port of the loopback interface, for a whole file of tests. */
export function sharedOldServer() {
  const old = {
    async sql(text) {
      const response = await fetch(old.url, { method: 'POST', body: text, headers: { connection: 'close' } });
      const answer = await response.text();
      if (!response.ok) throw new Error(answer);
      return answer.trimEnd();
    },
    insert: (table, rows) =>
      old.sql(
        `INSERT INTO ${table} FORMAT JSONEachRow\n${rows.map((row) => JSON.stringify(row)).join('\n')}`,
      ),
    /** Changes the reader's profile, until the test ends. */
    async setProfile(settings) {
      const use = async (entries) => {
        const profile = entries.map(([name, value]) => `<${name}>${value}</${name}>`).join('');
        writeFileSync(join(old.directory, 'config.xml'), configOf(new URL(old.url).port, profile));
        await old.sql('SYSTEM RELOAD CONFIG');
      };
      onTestFinished(() => use([]));
      await use(Object.entries(settings));
    },
    async start() {
      const child = spawn('clickhouse-server', ['--config-file=config.xml'], {
        cwd: old.directory,
        stdio: 'ignore',
      });
      const exited = once(child, 'exit');
      old.signal = (name) => child.kill(name);
      old.stop = () => child.kill('SIGKILL') && exited;
      await eventually(() => old.sql('SELECT 1').catch(() => false));
    },
  };
  beforeAll(async () => {
    const free = createServer();
    const port = await listening(free);
    await once(free.close(), 'close');
    old.url = `http://127.0.0.1:${port}`;
    old.directory = mkdtempSync(join(tmpdir(), 'tallyhouse-old-'));
    writeFileSync(join(old.directory, 'config.xml'), configOf(port));
    await old.start();
  });
  afterAll(async () => {
    await old.stop();
    rmSync(old.directory, { recursive: true, force: true });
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
