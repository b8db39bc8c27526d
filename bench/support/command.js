import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { MAIN, TOKEN } from './server.js';

/** Runs `tallyhouse` as a shell would, and gives what it prints. */
export async function tallyhouse(args, env = {}) {
  const options = { env: { ...process.env, TALLYHOUSE_TOKEN: TOKEN, ...env }, maxBuffer: 2 ** 30 };
  return (await promisify(execFile)(process.execPath, [MAIN, ...args.map(String)], options)).stdout;
}

export const urlOf = (server) => `http://127.0.0.1:${server.port}`;
