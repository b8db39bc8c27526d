import type { Sliced } from '../base/jobs/slices.js';
import { foldFlush, isLargeFlush } from './compaction/large-flush.js';
import { applyEntry } from './state/apply.js';
import type { Entry } from './state/entry.js';
import { slicedDecodeEntry } from './state/entry-codec.js';
import { foldRows, stateAfterFolded } from './state/folded-rows.js';
import type { State } from './state/state.js';

/** Up to here, folding an entry takes a few milliseconds. */
const FOLDED_BLOCKS_MAX = 2000;

export interface Replayed {
  readonly entry: Entry;
  readonly stateAfter: State;
}

/** Decodes an entry of the log, and gives the same state as `applyEntry`. A large write or flush is folded in slices. */
export function* replayEntry(state: State, bytes: Buffer): Sliced<Replayed> {
  const entry = yield* slicedDecodeEntry(bytes);
  let stateAfter: State | undefined;
  if (entry.kind === 'rows' && entry.blocks.length > FOLDED_BLOCKS_MAX)
    stateAfter = stateAfterFolded(yield* foldRows(state, entry, new Set()), state);
  else if (entry.kind === 'flush' && isLargeFlush(entry))
    stateAfter = (yield* foldFlush(entry, state.catalog))(state);
  return { entry, stateAfter: stateAfter ?? applyEntry(state, entry) };
}
