import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const PYTHON = process.env.TEST_PYTHON ?? 'python3';

/** Runs a script of this folder against the server, with a token of its own, and gives the JSON that it prints. */
export async function runScript(shared, script, rights) {
  const { token } = await shared.store.createToken({ read: ['ev', 'orders'], ...rights });
  const args = [fileURLToPath(new URL(script, import.meta.url)), new URL(shared.url).port, token];
  const { stdout } = await promisify(execFile)(PYTHON, args, {
    env: { ...process.env, TZ: 'UTC', no_proxy: '127.0.0.1' },
  });
  return JSON.parse(stdout);
}
