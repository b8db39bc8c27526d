import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const TOKEN = 'test-token';

export function cli(args, { env = {}, input = '' } = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, TALLYHOUSE_TOKEN: TOKEN, ...env }, maxBuffer: 2 ** 28 };
    const child = execFile(process.execPath, [MAIN, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

/** A real `tallyhouse serve` on a free port of the loopback interface. */
export async function serve(directory, args = [], env = { TALLYHOUSE_ADMIN_TOKEN: TOKEN }, launcher = []) {
  const [program, ...rest] = [
    ...launcher,
    process.execPath,
    MAIN,
    'serve',
    '--data',
    directory,
    '--port',
    '0',
    ...args,
  ];
  const child = spawn(program, rest, { env: { ...process.env, TALLYHOUSE_ADMIN_TOKEN: '', ...env } });
  const exited = once(child, 'exit');
  const server = { pid: child.pid, stdout: '', stderr: '', url: '' };
  child.stdout.on('data', (text) => Object.assign(server, { stdout: server.stdout + text }));
  child.stderr.on('data', (text) => Object.assign(server, { stderr: server.stderr + text }));
  const stop = (signal) => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(() => stop('SIGKILL'));
  await Promise.race([
    vi.waitUntil(() => /token/.test(server.stdout), { timeout: 90_000, interval: 20 }),
    exited.then(() => server.url || Promise.reject(new Error(server.stderr))),
  ]);
  server.url = /https?:\S+/.exec(server.stdout)[0];
  return Object.assign(server, { stop, ...client(server.url) });
}

export function client(url) {
  const send = (method, path, body, headers = {}) =>
    fetch(url + path, {
      method,
      body,
      duplex: 'half',
      headers: { authorization: `Bearer ${TOKEN}`, ...headers },
    });
  const sql = async (text) => (await (await send('POST', '/v1/sql?format=JSONCompact', text)).json()).data;
  return { send, sql };
}

/** Background work has a low priority, so beside other tests it may take several times as long. */
export const eventually = (isTrue) => vi.waitUntil(isTrue, { timeout: 90_000, interval: 20 });

/** The live engine processes that work in a data directory. */
export function enginesIn(directory) {
  return execFileSync('ps', ['-Aww', '-o', 'pid=,rss=,args='], { encoding: 'utf8', maxBuffer: 2 ** 28 })
    .split('\n')
    .filter((line) => line.includes('engine/child.js') && line.includes(directory))
    .map((line) => line.trim().split(/\s+/, 2).map(Number))
    .map(([pid, kib]) => ({ pid, residentBytes: kib * 1024 }));
}
