import { type ChildProcess, fork } from 'node:child_process';
import { closeSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { lowerChildPriority } from '../host/priority.js';
import { EngineLost, type LossCause } from './engine-error.js';
import { Execution } from './execution.js';
import type { Output } from './output.js';
import { makePipes, type Pipe } from './pipes.js';
import type { ChildOptions, Reply, Request, RunRequest } from './protocol.js';

const CHILD_PATH = createRequire(import.meta.url).resolve('#engine-child');
const START_MS_MAX = 60_000;
const STDERR_LENGTH_KEPT = 2000;

/** The child inherits nothing, since the store's own environment holds secrets. */
function childEnvironment(options: ChildOptions): NodeJS.ProcessEnv {
  return {
    TZ: 'UTC',
    // Without a folder of zones, the engine knows only those that are compiled in, and not the machine's own.
    TZDIR: options.directory,
    // Each running statement occupies one thread of the pool.
    UV_THREADPOOL_SIZE: String(options.sessions + 1),
    // Each statement carries its S3 credentials, so the engine has nothing to ask of the instance metadata service.
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}

/** The engine takes a region only from its configuration file, and not from `AWS_REGION` or a statement. */
async function withS3Region(options: ChildOptions, region: string): Promise<ChildOptions> {
  const path = join(options.directory, 'config.xml');
  const xml = `<clickhouse><s3><region>${encodeURIComponent(region)}</region></s3></clickhouse>`;
  await writeFile(path, xml, { mode: 0o600 });
  return { ...options, settings: { ...options.settings, 'config-file': path } };
}

/** One child, from its start to its death. It runs as many statements at once as it has sessions. */
export class EngineProcess {
  /** Settles once the child is gone and its directory removed. */
  readonly ended: Promise<void>;
  /** Called with the child's answer to each `probe`. */
  onProgressReport: (counters: Readonly<Record<string, string>>) => void = () => {};
  readonly #child: ChildProcess;
  readonly #pipes: readonly Pipe[];
  readonly #executions: (Execution | undefined)[];
  readonly #ready: Promise<void>;
  #lossCause: LossCause | undefined;
  #stderr = '';

  static async start(
    options: ChildOptions,
    workingDirectory: string,
    s3Region?: string,
  ): Promise<EngineProcess> {
    await mkdir(options.directory, { recursive: true, mode: 0o700 });
    const configured = s3Region === undefined ? options : await withS3Region(options, s3Region);
    const pipes = await makePipes(options.directory, options.sessions);
    const started = new EngineProcess(configured, workingDirectory, pipes);
    const timer = setTimeout(() => started.kill('crash'), START_MS_MAX);
    await started.#ready.finally(() => clearTimeout(timer));
    return started;
  }

  private constructor(options: ChildOptions, workingDirectory: string, pipes: readonly Pipe[]) {
    this.#pipes = pipes;
    this.#executions = pipes.map(() => undefined);
    const child = fork(CHILD_PATH, [JSON.stringify(options)], {
      cwd: workingDirectory,
      env: childEnvironment(options),
      execArgv: [],
      stdio: ['ignore', 'ignore', 'pipe', 'ipc', ...pipes.flatMap((pipe) => pipe.writerFds)],
    });
    this.#child = child;
    if (child.pid !== undefined && options.niceness > 0) lowerChildPriority(child.pid, options.niceness);
    for (const [session, { reader, writerFds }] of pipes.entries()) {
      for (const descriptor of writerFds) closeSync(descriptor);
      reader.on('data', (chunk: Buffer) => this.#executions[session]?.receiveBytes(chunk));
      reader.on('error', () => this.kill('crash'));
    }
    child.stderr?.on('data', (text: Buffer) => {
      this.#stderr = (this.#stderr + text.toString()).slice(-STDERR_LENGTH_KEPT);
    });
    child.on('message', (reply: Reply) => {
      if (reply.kind === 'failed') this.#executions[reply.session]?.receiveError(reply.error);
      else if (reply.kind === 'progress') this.onProgressReport(reply.counters);
      else if (reply.kind === 'over-memory') this.kill('memory');
    });
    child.on('error', (error) => {
      this.#stderr += error.message;
      this.kill('crash');
    });
    const lost = new Promise<EngineLost>((resolve) => {
      child.once('close', (code, signal) => resolve(this.#handleExit(signal ?? `exit code ${code}`)));
    });
    this.#ready = new Promise((resolve, reject) => {
      child.once('message', () => resolve());
      void lost.then(reject);
    });
    this.ended = lost.then(() => rm(options.directory, { recursive: true, force: true })).catch(() => {});
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get lossCause(): LossCause | undefined {
    return this.#lossCause;
  }

  get isAlive(): boolean {
    return this.#lossCause === undefined;
  }

  get executions(): Execution[] {
    return this.#executions.filter((execution) => execution !== undefined);
  }

  /** Asks how far each statement has got. */
  probe(): void {
    this.#send({ kind: 'probe' });
  }

  /** The caller must make sure that a session is free. */
  run(request: RunRequest, output: Output | undefined): Execution {
    const session = this.#executions.indexOf(undefined);
    const execution = new Execution(request.tag, (this.#pipes[session] as Pipe).reader, output);
    this.#executions[session] = execution;
    const free = (): void => {
      this.#executions[session] = undefined;
    };
    execution.finished.then(free, free);
    this.#send({ kind: 'run', session, ...request });
    return execution;
  }

  cancel(execution: Execution): void {
    execution.discardOutput();
    this.#send({ kind: 'cancel', tag: execution.tag });
  }

  kill(cause: LossCause): void {
    this.#lossCause ??= cause;
    this.#child.kill('SIGKILL');
  }

  #send(request: Request): void {
    if (this.isAlive) this.#child.send(request);
  }

  #handleExit(how: string): EngineLost {
    this.#lossCause ??= 'crash';
    const lost = new EngineLost(this.#lossCause, `${how}. ${this.#stderr}`.trim());
    for (const pipe of this.#pipes) pipe.reader.destroy();
    for (const execution of this.#executions) execution?.fail(lost);
    return lost;
  }
}
