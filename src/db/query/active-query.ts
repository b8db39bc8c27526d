import type { Output } from '../../base/engine/output.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import type { Clock, Host } from '../../base/host/host.js';
import { inSlices, type Sliced } from '../../base/jobs/slices.js';
import type { Settings } from '../../storage/settings.js';
import type { QueryLimits } from '../../storage/state/limits.js';
import type { Actor } from '../access/actor.js';
import { normalizeSql } from '../sql/normalize.js';
import { QueryTrace } from './query-trace.js';
import type { QueryInfo } from './results.js';

/** One query from its arrival to its end: who asks, the limits that it has met so far, and the means to stop it. */
export class ActiveQuery {
  readonly actor: Actor;
  readonly sql: string;
  readonly clientId: string | undefined;
  readonly trace: QueryTrace;
  state: QueryInfo['state'] = 'waiting';
  #limits: Required<QueryLimits>;
  readonly #clock: Clock;
  readonly #startMicros: number;
  readonly #controller = new AbortController();
  #stopTimer = (): void => {};

  constructor(actor: Actor, sql: string, clientId: string | undefined, host: Host, settings: Settings) {
    this.actor = actor;
    this.sql = sql;
    this.clientId = clientId;
    this.trace = new QueryTrace(host);
    this.#clock = host.clock;
    this.#startMicros = host.clock.micros();
    const { queryMsMax, queryMemoryBytesMax } = settings;
    this.#limits = { queryMsMax, queryMemoryBytesMax, resultBytesMax: Number.POSITIVE_INFINITY };
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get limits(): Required<QueryLimits> {
    return this.#limits;
  }

  /** Lowers each limit to the least of these. The first call starts the timeout, which counts from the query's arrival. */
  limitTo(others: readonly (QueryLimits | undefined)[]): void {
    const least = (name: keyof QueryLimits): number =>
      others.reduce((most, limits) => Math.min(most, limits?.[name] ?? most), this.#limits[name]);
    const queryMsMax = least('queryMsMax');
    this.#limits = {
      queryMsMax,
      queryMemoryBytesMax: least('queryMemoryBytesMax'),
      resultBytesMax: least('resultBytesMax'),
    };
    this.#stopTimer();
    this.#stopTimer = this.#clock.after(Math.max(0, queryMsMax - this.#elapsedMs), () =>
      this.stop(new TallyhouseError('query-timeout', `The query took more than its ${queryMsMax / 1000} s.`)),
    );
  }

  /** Wraps `output`, and stops the query before its result passes the limit on bytes. */
  bounded(output: Output): Output {
    let bytes = 0;
    return (piece) => {
      bytes += piece.length;
      if (bytes <= this.#limits.resultBytesMax) return output(piece);
      this.stop(
        new TallyhouseError(
          'result-too-large',
          `The result is over its ${byteSize(this.#limits.resultBytesMax)}.`,
        ),
      );
      return undefined;
    };
  }

  /** Runs work on the main thread, within its tenant's share and its own time. */
  inSlices<Result>(work: Sliced<Result>): Promise<Result> {
    return inSlices(this.#clock, work, { tenant: this.actor.tenant, signal: this.signal });
  }

  stop(reason: Error): void {
    this.#controller.abort(reason);
  }

  cancel(): void {
    this.stop(new TallyhouseError('cancelled', 'The query was cancelled.'));
  }

  end(): void {
    this.#stopTimer();
  }

  info(): QueryInfo {
    return {
      id: this.trace.id,
      clientId: this.clientId ?? null,
      token: this.actor.id,
      state: this.state,
      startedAt: new Date(this.trace.startedAt).toISOString(),
      elapsedMs: Math.round(this.#elapsedMs),
      sql: normalizeSql(this.sql),
    };
  }

  get #elapsedMs(): number {
    return (this.#clock.micros() - this.#startMicros) / 1000;
  }
}
