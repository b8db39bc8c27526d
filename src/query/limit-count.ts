import type { Output } from '../engine/statement.js';
import type { Command } from '../sql/syntax.js';
import { descendantsOf } from '../sql/walk.js';
import type { Format } from './formats.js';

const LIMIT_COUNT = /,\s*"rows_before_limit_at_least": \d+(?=\s*\}\s*$)/;
const TRAILER_BYTES_MAX = 128;

/** Each scan has a LIMIT as its fence, which JSON would report even if the query has none of its own. */
export function hasStrayLimitCount(command: Command, format: Format): boolean {
  if (command.kind !== 'select' || (format !== 'JSON' && format !== 'JSONCompact')) return false;
  return ![...descendantsOf(command.query)].some(
    (node) => node.kind === 'select' && node.limit !== undefined,
  );
}

/** Hands on what `produce` writes, less the count at its end. */
export async function withoutLimitCount(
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
  const trailer = held.toString('latin1', cut).replace(LIMIT_COUNT, '');
  void output(held.subarray(0, cut + held.write(trailer, cut, 'latin1')));
}
