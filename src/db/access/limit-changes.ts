import { z } from 'zod';
import { invalidField } from '../../base/errors/checked-object.js';
import { withFieldChanges } from '../../base/model/field-changes.js';
import type { Limits, TokenLimits } from '../../storage/state/limits.js';

const QUERY_MEMORY_BYTES_MIN = 32 * 1024 * 1024;

/** `null` removes a limit. */
export type LimitChanges<Kind extends Limits = Limits> = { readonly [Name in keyof Kind]?: number | null };

function limit(description: string, least = 1): z.ZodOptional<z.ZodNullable<z.ZodInt>> {
  const expected = `expected a whole number from ${least}, or null`;
  return z.int(expected).min(least, expected).nullish().describe(description);
}

export const LIMITS = z.strictObject({
  rowsPerSecond: limit('Rows written.'),
  rowsBurst: limit("What may come at once after a pause; by default ten seconds' worth."),
  bytesPerSecond: limit('Bytes written, as the log encodes the rows.'),
  bytesBurst: limit('As for rows.'),
  queriesAtOnce: limit('More queries wait.'),
  queryMsMax: limit('The time of one query, waiting included.'),
  queryMemoryBytesMax: limit('The memory of one query.', QUERY_MEMORY_BYTES_MIN),
  resultBytesMax: limit('The size of one result.'),
});

export const TOKEN_LIMITS = LIMITS.extend({
  namespacesMax: limit('Namespaces that its writes may create.', 0),
});

/** Applies `changes` to `limits`. It refuses a result with a burst but no rate. */
export function changedLimits(
  limits: TokenLimits = {},
  changes: LimitChanges<TokenLimits> = {},
): TokenLimits {
  const result = withFieldChanges(limits, changes);
  for (const unit of ['rows', 'bytes'] as const) {
    if (result[`${unit}Burst`] === undefined || result[`${unit}PerSecond`] !== undefined) continue;
    throw invalidField(`limits.${unit}Burst`, `a burst needs ${unit}PerSecond beside it.`);
  }
  return result;
}
