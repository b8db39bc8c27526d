/** Picks the rows of a write that the store does not have, and says which meters have counted them before. */

import type { Sliced } from '../../base/jobs/slices.js';
import type { BatchBlock, NamespaceRows } from '../../base/model/batch.js';
import { keepRows } from '../../base/model/block-ids.js';
import { indexTagger } from '../../base/model/id-hash.js';
import { dayOf } from '../../base/model/time.js';
import { uniteSerials } from '../../storage/state/counting-meters.js';
import { findErasures, wasErased } from '../../storage/state/erased-rows.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { GoneRows, Known } from './dedup.js';
import { type KnownIds, NO_PAST, type Past } from './known-ids.js';

export interface NewRows extends Past {
  readonly block: BatchBlock;
}

/** A row without a time of its own was on another day when it first came. */
function isGone({ timeMin }: BatchBlock, gone: GoneRows | undefined, nowMs: number): boolean {
  if (gone?.days === undefined) return gone !== undefined;
  return gone.days.includes(dayOf(timeMin)) || (gone.isWhole === true && dayOf(timeMin) === dayOf(nowMs));
}

/** A block's rows without those that are stored, apart by their past. Its ids start at `first` in `ids`. */
function* splitByIds(whole: BatchBlock, { isStored, pasts }: KnownIds, first: number): Sliced<NewRows[]> {
  const end = first + whole.idHashes.length;
  const pastAt = (position: number | undefined): Past | undefined => {
    if (position === undefined) return NO_PAST;
    return isStored[first + position] ? undefined : (pasts[first + position] ?? NO_PAST);
  };
  const distinct = new Set([NO_PAST]);
  for (let at = first; at < Math.min(end, pasts.length); at++) {
    distinct.add(pastAt(at - first) ?? NO_PAST);
    yield;
  }
  if (distinct.size === 1 && !isStored.subarray(first, end).includes(1))
    return [{ ...NO_PAST, block: whole }];
  const found: NewRows[] = [];
  for (const past of distinct)
    found.push({ ...past, block: yield* keepRows(whole, (position) => pastAt(position) === past) });
  return found;
}

/** A salvage cannot tell a lost row from one that had been erased, since it can read neither. The row itself can. */
function* withoutErased(rows: NewRows, name: string, state: State, nowMs: number): Sliced<NewRows> {
  const { firstCopy } = rows;
  if (firstCopy === undefined) return rows;
  const erasures = findErasures(state, findNamespace(state, name)?.id);
  const tagOf = indexTagger();
  const block = yield* keepRows(rows.block, (_position, { timeMs, index }) => {
    const firstTimeMs = timeMs === nowMs ? firstCopy.arrivalMs : timeMs;
    return !wasErased(erasures, firstCopy.seq, tagOf(index), firstTimeMs);
  });
  return { ...rows, block };
}

export function* newRowsOf(
  { namespace: name, blocks }: NamespaceRows,
  known: Known,
  state: State,
  nowMs: number,
): Sliced<NewRows[]> {
  const gone = known.gone?.get(name);
  const ids = known.ids.get(name);
  const found: NewRows[] = [];
  let passedIds = 0;
  for (const whole of blocks) {
    const first = passedIds;
    passedIds += whole.idHashes.length;
    if (known.gone !== undefined && !isGone(whole, gone, nowMs)) continue;
    const split = ids === undefined ? [{ ...NO_PAST, block: whole }] : yield* splitByIds(whole, ids, first);
    for (const { block, countedBy, firstCopy = gone?.firstCopy } of split) {
      const rows = { block, firstCopy, countedBy: uniteSerials(countedBy, gone?.countedBy ?? []) };
      found.push(yield* withoutErased(rows, name, state, nowMs));
    }
  }
  return found.filter(({ block }) => block.rows > 0);
}
