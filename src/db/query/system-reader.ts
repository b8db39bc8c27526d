import { setImmediate as nextTurn } from 'node:timers/promises';
import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { didYouMean } from '../../base/errors/wording.js';
import type { Sliced } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import { type Actor, OWNER } from '../access/actor.js';
import type { QueryParameters } from '../sql/parameters.js';
import { SqlError } from '../sql/sql-error.js';
import type { QueryRunner } from './query-runner.js';
import type { SystemQuery } from './system-query.js';

export const SYSTEM_ACTOR: Actor = { ...OWNER, id: SYSTEM_ID };

/** After so many rows, other work gets a turn. */
const ROWS_PER_TURN = 2000;
const REASON_LENGTH_MAX = 1000;

/** Runs system queries, and hands on the rows as arrays. 64-bit integers come as text. */
export class SystemReader {
  readonly #queries: QueryRunner;
  readonly #actor: Actor;
  readonly #options: SystemQuery;
  readonly #signal: AbortSignal | undefined;

  constructor(queries: QueryRunner, actor: Actor, options: SystemQuery = {}, signal?: AbortSignal) {
    this.#queries = queries;
    this.#actor = actor;
    this.#options = options;
    this.#signal = signal;
  }

  at(snapshot: Snapshot): SystemReader {
    return new SystemReader(this.#queries, this.#actor, { ...this.#options, snapshot }, this.#signal);
  }

  /** Runs long work within its actor's share of the main thread. */
  inSlices<Result>(work: Sliced<Result>): Promise<Result> {
    return this.#queries.inSlices(work, { tenant: this.#actor.tenant, signal: this.#signal });
  }

  async *batches<Row>(
    sql: string,
    hints?: SystemQuery['hints'],
    params?: QueryParameters,
  ): AsyncGenerator<Row[]> {
    const options = {
      format: 'JSONCompactEachRow',
      params,
      signal: this.#signal,
      system: { ...this.#options, hints },
    };
    const { body } = await this.#queries.stream(this.#actor, sql, options);
    let rest = '';
    for await (const piece of body.setEncoding('utf8')) {
      const lines = (rest + piece).split('\n');
      rest = lines.pop() ?? '';
      for (let start = 0; start < lines.length; start += ROWS_PER_TURN) {
        if (start > 0) await nextTurn();
        yield JSON.parse(`[${lines.slice(start, start + ROWS_PER_TURN)}]`);
      }
    }
  }

  async rows<Row>(sql: string, hints?: SystemQuery['hints'], params?: QueryParameters): Promise<Row[]> {
    const rows: Row[] = [];
    for await (const batch of this.batches<Row>(sql, hints, params)) rows.push(...batch);
    return rows;
  }
}

/** The error's message without its line and column, which point into SQL that the user never saw. */
export function reasonOf(error: unknown): string {
  // Only the reason and the suggestion are used, so the SQL text does not matter.
  const located = error instanceof SqlError ? error.locate('') : error;
  const { reason, suggestion } = located instanceof TallyhouseError ? located.details : {};
  const message = reason === undefined ? messageOf(error) : reason + didYouMean(suggestion);
  return message.slice(0, REASON_LENGTH_MAX);
}
