/** Picks the rows of a write that the store does not have, and says which meters have counted them before. */

import type { Arena } from '../../base/host/arena.js';
import type { Sliced } from '../../base/jobs/slices.js';
import type { BatchBlock, NamespaceRows } from '../../base/model/batch.js';
import { keepRows } from '../../base/model/block-ids.js';
import { countIds, indexTagger } from '../../base/model/id-hash.js';
import { dayOf } from '../../base/model/time.js';
import { uniteSerials } from '../../storage/state/counting-meters.js';
import { findErasures, wasErased } from '../../storage/state/erased-rows.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { DedupFindings, GoneRows } from './dedup.js';
import { type KnownIds, NO_HISTORY, NONE_KNOWN, type RowHistory } from './known-ids.js';

interface NewRows extends RowHistory {
  readonly block: BatchBlock;
}

/**
 * Whether a block of a resent request is among the rows that are gone. A row without a time of its own falls
 * on today now, but fell on another day the first time. So if the whole request was lost, today's block is
 * gone too.
 */
function isGone({ timeMin }: BatchBlock, gone: GoneRows | undefined, nowMs: number): boolean {
  if (gone?.days === undefined) return gone !== undefined;
  return gone.days.includes(dayOf(timeMin)) || (gone.isWhole === true && dayOf(timeMin) === dayOf(nowMs));
}

/** Drops a block's stored rows, and splits the rest by their history. Its ids start at position `first`. */
function* splitByIds(
  whole: BatchBlock,
  { isStored, histories }: KnownIds,
  first: number,
  arena: Arena,
): Sliced<NewRows[]> {
  const end = first + countIds(whole);
  const historyAt = (position: number | undefined): RowHistory | undefined => {
    if (position === undefined) return NO_HISTORY;
    return isStored[first + position] ? undefined : (histories[first + position] ?? NO_HISTORY);
  };
  const distinct = new Set([NO_HISTORY]);
  for (let at = first; at < Math.min(end, histories.length); at++) {
    distinct.add(historyAt(at - first) ?? NO_HISTORY);
    yield;
  }
  if (distinct.size === 1 && !isStored.subarray(first, end).includes(1))
    return [{ ...NO_HISTORY, block: whole }];
  if (end - first === whole.rows && !isStored.subarray(first, end).includes(0)) return [];
  const found: NewRows[] = [];
  for (const history of distinct)
    found.push({
      ...history,
      block: yield* keepRows(whole, arena, (position) => historyAt(position) === history),
    });
  return found;
}

/**
 * Drops the rows of a resend that an erasure had removed before they were lost. A salvage cannot tell those
 * from the others, since it can read neither, but the resent row shows whose it is and what it holds.
 */
function* dropErased(
  rows: NewRows,
  written: NamespaceRows,
  state: State,
  nowMs: number,
  arena: Arena,
): Sliced<NewRows> {
  const { firstCopy } = rows;
  if (firstCopy === undefined) return rows;
  const namespace = findNamespace(state, written.namespace);
  if (namespace === undefined) return rows;
  // The write may have made a column anew.
  const erasures = findErasures(state, namespace.id, written);
  const tagOf = indexTagger();
  const block = yield* keepRows(rows.block, arena, (_position, { timeMs, index }, readValues) => {
    const firstTimeMs = timeMs === nowMs ? firstCopy.arrivalMs : timeMs;
    return !wasErased(erasures, firstCopy.seq, tagOf(index), firstTimeMs, readValues);
  });
  return { ...rows, block };
}

export function* pickNewRows(
  written: NamespaceRows,
  findings: DedupFindings,
  state: State,
  nowMs: number,
): Sliced<NewRows[]> {
  const { namespace: name, blocks } = written;
  const gone = findings.gone?.get(name);
  const ids = findings.ids.get(name) ?? NONE_KNOWN;
  const found: NewRows[] = [];
  let passedIds = 0;
  for (const whole of blocks) {
    const first = passedIds;
    passedIds += countIds(whole);
    if (findings.gone !== undefined && !isGone(whole, gone, nowMs)) continue;
    const split =
      ids === NONE_KNOWN
        ? [{ ...NO_HISTORY, block: whole }]
        : yield* splitByIds(whole, ids, first, findings.arena);
    for (const { block, countedBy, firstCopy = gone?.firstCopy } of split) {
      const rows = { block, firstCopy, countedBy: uniteSerials(countedBy, gone?.countedBy ?? []) };
      found.push(yield* dropErased(rows, written, state, nowMs, findings.arena));
    }
  }
  return found.filter(({ block }) => block.rows > 0);
}
