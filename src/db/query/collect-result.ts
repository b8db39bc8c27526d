import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import { slicedParse } from '../../base/jobs/sliced-json.js';
import type { QueryRunner, ResultStream } from './query-runner.js';

const COLLECTED_BYTES_MAX = 256 * 1024 * 1024;

/** ClickHouse's `FORMAT JSON`. Integers of 64 bits and more are strings, so that none loses a digit. */
export interface QueryResult<Row = Record<string, unknown>> {
  readonly meta: readonly { readonly name: string; readonly type: string }[];
  readonly data: Row[];
  readonly rows: number;
  readonly totals?: Row;
  readonly rows_before_limit_at_least?: number;
}

export async function collectResult<Row>(
  { format, body }: ResultStream,
  queries: QueryRunner,
  tenant: string,
): Promise<QueryResult<Row>> {
  if (format !== 'JSON') {
    body.destroy();
    throw new TallyhouseError(
      'invalid-argument',
      `query() returns objects. For FORMAT ${format}, use stream().`,
    );
  }
  const pieces: Buffer[] = [];
  let bytes = 0;
  for await (const piece of body) {
    bytes += piece.length;
    if (bytes > COLLECTED_BYTES_MAX) {
      throw new TallyhouseError(
        'too-large',
        `The result is over ${byteSize(COLLECTED_BYTES_MAX)}. Use stream().`,
      );
    }
    pieces.push(piece);
  }
  return (await queries.inSlices(slicedParse(Buffer.concat(pieces)), { tenant })) as QueryResult<Row>;
}
