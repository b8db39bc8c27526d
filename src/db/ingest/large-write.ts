/**
 * Deciding and committing a write takes one tick, which is too long for a large one. So its entry is made, encoded and
 * folded in slices beforehand. The tick then only checks that nothing which it rests on has changed.
 */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { Batch } from '../../base/model/batch.js';
import { countIds } from '../../base/model/id-hash.js';
import type { RowsEntry } from '../../storage/state/entry.js';
import { slicedDecodeEntry, slicedEncodeEntry } from '../../storage/state/entry-codec.js';
import { type FoldedRows, foldRows } from '../../storage/state/folded-rows.js';
import type { State } from '../../storage/state/state.js';
import type { Admitted } from './rows-entry.js';

/** A write within these limits is committed in about ten milliseconds. */
const TICK_BLOCKS_MAX = 2000;
const TICK_IDS_MAX = 20_000;
const TICK_BYTES_MAX = 16 * 1024 * 1024;
const UNPREPARED_TICKS_MAX = 10;

interface PreparedWrite {
  readonly admitted: Admitted;
  readonly bytes: Buffer;
  readonly folded: FoldedRows;
}

/** Estimates how long committing the batch would take, in units of those ten milliseconds. */
function estimateTicks({ namespaces }: Batch): number {
  const total = { blocks: 0, ids: 0, bytes: 0 };
  for (const { blocks } of namespaces) {
    for (const block of blocks) {
      total.blocks++;
      total.ids += countIds(block);
      total.bytes += block.data.length;
    }
  }
  return Math.max(total.blocks / TICK_BLOCKS_MAX, total.ids / TICK_IDS_MAX, total.bytes / TICK_BYTES_MAX);
}

export function isLarge(batch: Batch): boolean {
  return estimateTicks(batch) > 1;
}

/**
 * Refuses a tenant's write that could not be prepared, and would hold the main thread for long. A tenant can
 * cause that on purpose, by changing namespaces meanwhile, and would so hold up all others.
 */
export function requireShortCommit(batch: Batch): void {
  if (estimateTicks(batch) <= UNPREPARED_TICKS_MAX) return;
  throw new TallyhouseError(
    'overloaded',
    'Namespaces kept being made or changed during this large write. Try again, or send it in smaller parts.',
  );
}

/** `admitted` must have been decided on `state`. */
export function* prepareWrite(batch: Batch, admitted: Admitted, state: State): Sliced<PreparedWrite> {
  const names = new Set<string>();
  yield* slicedMap(batch.namespaces, ({ namespace }) => names.add(namespace));
  const bytes = yield* slicedEncodeEntry(admitted.entry);
  // Fold the decoded bytes and not the original entry, so that the state is exactly what a replay will give.
  const entry = (yield* slicedDecodeEntry(bytes)) as RowsEntry;
  return { admitted, bytes, folded: yield* foldRows(state, entry, names) };
}
