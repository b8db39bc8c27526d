import { readAnswer, unexpectedAnswer } from './answer.js';
import type { Connection } from './connection.js';
import { asError, TallyhouseError } from './error.js';
import { encodeParameters, type Parameters } from './parameters.js';
import { wellFormed } from './values.js';

const RESULT_BYTES_MAX = 256 * 1024 * 1024;

export interface QueryOptions {
  /** The values of `{name:Type}`. */
  readonly params?: Parameters;
  /** Stops the query, on the server too. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** ClickHouse's `FORMAT JSON`. Integers of 64 bits and more are strings, so that none loses a digit. */
export interface QueryResult<Row = Record<string, unknown>> {
  readonly meta: readonly { readonly name: string; readonly type: string }[];
  readonly data: Row[];
  readonly rows: number;
  readonly totals?: Row;
  readonly rows_before_limit_at_least?: number;
}

export async function runQuery<Row>(
  connection: Connection,
  sql: string,
  { params = {}, signal, ...others }: QueryOptions,
): Promise<QueryResult<Row>> {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined)
    throw new TallyhouseError(
      'invalid-argument',
      `Unknown option ${JSON.stringify(unknown)}. The values of {name:Type} go in params.`,
    );
  if (wellFormed(sql) !== sql)
    throw new TallyhouseError('invalid-sql', 'The text has half of a surrogate pair.');
  const path = `/v1/sql?${encodeParameters(sql, params)}`;
  try {
    const response = await connection.send(path, { method: 'POST', body: sql, signal });
    const format = response.headers.get('tallyhouse-format') ?? 'JSON';
    if (response.ok && format !== 'JSON') {
      await response.body?.cancel();
      throw new TallyhouseError('invalid-argument', `query() returns objects. Leave out FORMAT ${format}.`);
    }
    const result = await readAnswer(response, RESULT_BYTES_MAX);
    if (!Array.isArray(result.meta) || !Array.isArray(result.data)) throw unexpectedAnswer(response);
    return result as unknown as QueryResult<Row>;
  } catch (cause) {
    if (signal?.aborted) throw signal.reason;
    throw asError(cause, 'network', 'The server could not be reached, or its answer was cut off.');
  }
}
