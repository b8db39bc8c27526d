import type { Output } from '../../base/engine/statement.js';
import type { Dialect } from '../sql/syntax.js';
import type { Format } from './formats.js';
import type { Summary } from './parsed-statement.js';

const ROW_COUNTS = /("rows": (\d+))(,\s*"rows_before_limit_at_least": \d+)?(?=\s*\}\s*$)/;
const TRAILER_BYTES_MAX = 128;
const WITH_TRAILER: readonly Format[] = [
  'JSON',
  'JSONStrings',
  'JSONCompact',
  'JSONCompactStrings',
  'JSONColumnsWithMetadata',
];

/**
 * What the counts at the end of a result are to become, if they must change. Each scan has a LIMIT as its fence,
 * which JSON would report even if the query has none of its own. Analytics Engine always reports one.
 */
export function rowCountsFor(
  { kind, hasLimit }: Summary,
  format: Format,
  dialect: Dialect,
): string | undefined {
  if (!WITH_TRAILER.includes(format)) return undefined;
  if (kind === 'select' && hasLimit) return undefined;
  return dialect === 'analytics-engine' ? '$1,\n\n\t"rows_before_limit_at_least": $2' : '$1';
}

/** Hands on what `produce` writes, with other counts at its end. */
export async function withRowCounts(
  counts: string,
  produce: (output: Output) => Promise<void>,
  output: Output,
): Promise<void> {
  let held: Buffer = Buffer.alloc(0);
  await produce((piece) => {
    const isShort = piece.length < TRAILER_BYTES_MAX;
    const before = held;
    held = isShort ? Buffer.concat([held, piece]) : piece;
    return isShort || before.length === 0 ? undefined : output(before);
  });
  const cut = Math.max(0, held.length - TRAILER_BYTES_MAX);
  const trailer = held.toString('latin1', cut).replace(ROW_COUNTS, counts);
  void output(Buffer.concat([held.subarray(0, cut), Buffer.from(trailer, 'latin1')]));
}
