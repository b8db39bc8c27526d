import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const TOKEN = 'bench';

export function sender(port, token, agent = new Agent({ keepAlive: true })) {
  return (method, path, body, headers) =>
    new Promise((resolve, reject) => {
      const options = { host: '127.0.0.1', port, method, path, agent };
      request({ ...options, headers: { authorization: `Bearer ${token}`, ...headers } }, (response) => {
        const chunks = [];
        response.on('data', (chunk) => chunks.push(chunk));
        response.on('end', () => {
          const text = Buffer.concat(chunks).toString();
          if (response.statusCode === 200)
            resolve(path === '/metrics' || text === '' ? text : JSON.parse(text));
          else {
            const retryAfterMs = 1000 * response.headers['retry-after'];
            reject(Object.assign(new Error(text), { status: response.statusCode, retryAfterMs }));
          }
        });
      })
        .on('error', reject)
        .end(body);
    });
}

export const flagsOf = (settings) =>
  Object.entries(settings).flatMap(([name, value]) => ['--set', `${name}=${value}`]);

let statements = 0;

/** The same SELECT with a constant that no other has, so that the server can reuse nothing for it. */
export const unseen = (sql) =>
  sql.replace(/^(?:WITH\b|(?=SELECT\b))/, (head) => `WITH ${++statements} AS _run${head && ','} `);

/** It costs the shared cores little. */
export function clientOf(port) {
  const agent = new Agent({ keepAlive: true });
  const send = sender(port, TOKEN, agent);
  const write = (body, headers) =>
    send('POST', '/v1/events', body, headers).catch((error) =>
      error.status === 429 ? write(body, headers) : Promise.reject(error),
    );
  const ask = async (sql) => (await send('POST', '/v1/sql?format=JSONCompact', sql)).data;
  return {
    agent,
    send,
    write,
    gauge: async (name) =>
      Number(new RegExp(`^tallyhouse_${name} (.*)`, 'm').exec(await send('GET', '/metrics'))[1]),
    sql: (sql) => ask(unseen(sql)),
    /** Unlike `sql`, it lets the server reuse what it has computed before. */
    repeat: ask,
  };
}

/** A real `tallyhouse serve` on the loopback interface. */
export async function serve(directory, settings = {}, main = MAIN) {
  const nodeFlags = process.env.BENCH_SERVER_FLAGS?.split(' ') ?? [];
  const child = spawn(
    process.execPath,
    [...nodeFlags, main, 'serve', '--data', directory, '--port', '0', ...flagsOf(settings)],
    {
      env: { ...process.env, TALLYHOUSE_ADMIN_TOKEN: TOKEN },
    },
  );
  process.prependListener('exit', () => child.kill('SIGKILL'));
  child.stderr.on('data', (text) => /"level":30/.test(text) || process.stderr.write(text));
  const exited = once(child, 'exit');
  const [greeting] = await Promise.race([once(child.stdout, 'data'), exited]);
  const { port } = new URL(/http:\S+/.exec(greeting)[0]);
  const client = clientOf(port);
  return {
    ...client,
    pid: child.pid,
    /** Flushes, and waits until the store has no work left that it would do while the day is hot. */
    async settle() {
      await client.send('POST', '/v1/admin/flush');
      const debt = async () =>
        (await client.gauge('merge_debt_bytes')) + (await client.gauge('merge_debt_namespaces'));
      while ((await debt()) > 0) await sleep(50);
    },
    port,
    async stop() {
      client.agent.destroy();
      child.kill();
      await exited;
    },
  };
}
