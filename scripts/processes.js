import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { delimiter } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const OUTPUT_LENGTH_MAX = 1_000_000;
/** Debian puts nats-server there. */
export const PATH = [process.env.PATH, '/usr/sbin'].join(delimiter);

const running = new Set();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

// A port is free until its program starts, so each worker of the tests has a range of its own, and goes round it.
const PORTS = 5000;
const FIRST_PORT = 10_000 + PORTS * (Number(process.env.VITEST_POOL_ID ?? 0) % 4);
let turn = Math.floor(Math.random() * PORTS);

/** Below the range that the system hands out, so that no connection takes one while its server is down. */
export async function freePorts(count) {
  const ports = new Set();
  while (ports.size < count) {
    const port = FIRST_PORT + (turn++ % PORTS);
    const probe = createServer().listen(port, '127.0.0.1');
    if (
      await once(probe, 'listening').then(
        () => true,
        () => false,
      )
    )
      ports.add(port);
    await new Promise((resolve) => probe.close(resolve));
  }
  return [...ports];
}

export const listChildren = (pid) =>
  spawnSync('pgrep', ['-P', String(pid)], { encoding: 'utf8' }).stdout?.match(/\d+/g) ?? [];

/** A program that can be killed, paused and started again. */
export class Program {
  /** Both streams, over all its runs. */
  output = '';
  #child;
  #exited = Promise.resolve();

  constructor(command, args, env = {}) {
    Object.assign(this, { command, args, env });
  }

  get pid() {
    return this.#child?.pid;
  }

  get isRunning() {
    return running.has(this.#child);
  }

  /** Resolves once `isReady`, which gets this run's output, says so. */
  async start(isReady, extraArgs = []) {
    const child = spawn(this.command, [...this.args, ...extraArgs], {
      env: { ...process.env, PATH, ...this.env },
    });
    let said = '';
    const hear = (text) => {
      said = (said + text).slice(-OUTPUT_LENGTH_MAX);
      this.output = (this.output + text).slice(-OUTPUT_LENGTH_MAX);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', hear);
    this.#child = child;
    running.add(child);
    this.#exited = once(child, 'close')
      .catch(hear)
      .finally(() => running.delete(child));
    for (const deadline = Date.now() + 90_000; !(await isReady(said)); await sleep(50))
      if (!this.isRunning || Date.now() > deadline)
        throw new Error(`${this.command} did not start:\n${said.slice(-3000)}`);
    return this;
  }

  pause() {
    this.#child.kill('SIGSTOP');
  }

  resume() {
    this.#child.kill('SIGCONT');
  }

  /** A kill takes its children too. An engine that was still starting would make its directory again after a wipe. */
  stop(signal = 'SIGKILL') {
    const children = signal === 'SIGKILL' && this.isRunning ? listChildren(this.pid) : [];
    this.#child?.kill(signal);
    if (children.length > 0) spawnSync('sh', ['-c', `kill -9 ${children.join(' ')}`]);
    return this.#exited;
  }
}
