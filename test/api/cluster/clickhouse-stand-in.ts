import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { ChildEngine } from '../../../src/base/engine/child-engine.js';
import { silentLogger } from '../../../src/base/host/loggers.js';
import { systemHost } from '../../../src/base/host/system-host.js';
import { tempDirectory } from '../../support/store.js';

const OF_THE_PROTOCOL = ['query_id', 'wait_end_of_query', 'database'];

/**
 * ClickHouse's HTTP interface on the real engine, in an empty directory, so that it can read nothing but the bucket. The
 * engine checks every setting. It has no other servers, so `s3Cluster()` runs as `s3()`. `profile` has the user's own settings,
 * of which those in `fixed` may not be changed.
 */
export async function startClickHouse({ password = 'p@ss', profile = {}, fixed = [] } = {}) {
  const directory = tempDirectory();
  const engine = new ChildEngine({
    workingDirectory: directory,
    scratchDirectory: directory,
    sessions: 4,
    memoryBytesMax: 2 ** 31,
    niceness: 0,
    host: systemHost,
    logger: silentLogger,
  });
  const statements = [];
  const running = new Map();

  async function answer(request) {
    const options = new URL(request.url, 'http://localhost').searchParams;
    const statement = await text(request);
    if (request.headers.authorization !== `Basic ${btoa(`reader:${password}`)}`)
      throw new Error('Code: 516. DB::Exception: reader: Authentication failed. (AUTHENTICATION_FAILED)');
    const killed = /^KILL QUERY WHERE query_id = '(.*)' ASYNC$/.exec(statement)?.[1];
    if (killed !== undefined) return running.get(killed)?.abort();
    statements.push(statement);
    const [, sql, format] = /^(.*)\nFORMAT (\w+)$/s.exec(statement);
    const sent = [...options].filter(([name]) => !OF_THE_PROTOCOL.includes(name));
    const changed = fixed.find((name) => options.has(name) && options.get(name) !== profile[name]);
    if (changed !== undefined)
      throw new Error(
        `Code: 452. DB::Exception: Setting ${changed} should not be changed. (SETTING_CONSTRAINT_VIOLATION)`,
      );
    const settings = [...Object.entries(profile), ...sent];
    const id = options.get('query_id');
    const stop = new AbortController();
    const pieces = [];
    running.set(id, stop);
    await engine
      .select(sql.replace(/\bs3Cluster\('\w+', /g, 's3('), format, (piece) => void pieces.push(piece), {
        signal: stop.signal,
        settings: Object.fromEntries(settings),
      })
      .finally(() => running.delete(id));
    return Buffer.concat(pieces);
  }

  const server = createServer((request, response) =>
    answer(request).then(
      (body) => response.end(body),
      (error) => response.writeHead(500).end(`${error.message} (version 26.7.2.1 (official build))\n`),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(() => engine.close().finally(close));
  const url = `http://reader:${encodeURIComponent(password)}@127.0.0.1:${server.address().port}`;
  return { url, statements, running, close };
}
