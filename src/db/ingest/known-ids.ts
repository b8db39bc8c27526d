/** Looks up a write's event ids in the dedup index. */

import { groupBy } from '../../base/jobs/group-by.js';
import { type RunInSlices, type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { Batch, BatchBlock } from '../../base/model/batch.js';
import { hasRowTag, rowsWithIds } from '../../base/model/block-ids.js';
import { countIds, HASH_WORDS, ID_WORDS, readWords, TAG_WORDS } from '../../base/model/id-hash.js';
import type { DedupIndex } from '../../storage/dedup/dedup-index.js';
import {
  indexedFieldOf,
  type LossMark,
  markKey,
  rowTagOfIndexedMark,
  seqOfIdMark,
  tagOfIdMark,
} from '../../storage/dedup/entry-marks.js';
import { BEFORE_ALL_EXPIRIES, lookupTime } from '../../storage/dedup/mark-lifetime.js';
import type { ByteString } from '../../storage/dedup/ordered-store.js';
import { decodeNumber } from '../../storage/dedup/records.js';
import type { FoundId, IdQuery } from '../../storage/dedup/runs/id-search.js';
import type { Fields } from '../../storage/dedup/ttl-hash.js';
import { findCountingMeters, uniteSerials } from '../../storage/state/counting-meters.js';
import { meteredPredecessors } from '../../storage/state/deleted-namespaces.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, isUntrusted } from '../access/actor.js';

/**
 * What is known about a row that was stored before, and then lost or deleted. If it is sent again it is
 * stored again, but the meters that have counted it must not count it twice.
 */
export interface RowHistory extends Pick<LossMark, 'firstCopy'> {
  /** The serials of the meters that must not count them again. */
  readonly countedBy: readonly number[];
}

export const NO_HISTORY: RowHistory = { countedBy: [] };

/** If no meter had counted the rows, they are new to all. */
export function historyAfterLoss(state: State, name: string, loss: LossMark): RowHistory {
  const countedBy = loss.countedBy.length > 0 ? findCountingMeters(state, name, loss) : [];
  return { countedBy, firstCopy: loss.firstCopy };
}

/**
 * The results for one namespace's ids in a write, by each id's position across all its blocks. They are
 * arrays, since a Set of a million ids would hold the main thread each time that it grows.
 */
export interface KnownIds {
  /** 1 if the row is stored already. */
  readonly isStored: Uint8Array;
  /** Set for a row that was stored before, and is gone. Rows with the same history share one object. */
  readonly histories: (RowHistory | undefined)[];
}

/** For a namespace whose ids are all new. */
export const NONE_KNOWN: KnownIds = { isStored: new Uint8Array(0), histories: [] };

/** Yielding costs as much as planning for a namespace. */
const NAMESPACES_PER_STEP = 64;

interface LookupResults extends KnownIds {
  /** The time at which marks that are not timed are judged: see `lookupTime`. */
  readonly keptMs: number;
  /** The keys under which a void may have released the marks. */
  readonly releasedKeys: readonly ByteString[];
  /** The distinct histories, by their JSON. */
  readonly distinctHistories: Map<string, RowHistory>;
  /** Set where an untrusted token has stored a row under the id: the hashes of such rows. */
  readonly untrustedTags: (string[] | undefined)[];
}

interface WrittenIds {
  readonly name: string;
  readonly blocks: readonly BatchBlock[];
}

/** A block's ids, to be looked up in one namespace. */
interface BlockInNamespace extends IdQuery {
  readonly written: WrittenIds;
  /** The position of its first id among those of all the blocks. */
  readonly first: number;
  /** Set for a deleted namespace of this name whose rows are still billed: the history of its rows. */
  readonly deleted: RowHistory | undefined;
}

/** The same among the ids that a salvage gave up. */
interface LossLookup extends Fields {
  readonly block: BlockInNamespace;
}

/** A mark that counts unless a void has released it. */
interface MarkInDoubt {
  readonly releasedKeys: readonly ByteString[];
  /** The id's hash and the tag of its `index1`. */
  readonly field: ByteString;
  readonly seq: number | undefined;
  take(): void;
}

interface LookupContext {
  readonly state: State;
  readonly marks: DedupIndex;
  readonly nowMs: number;
  readonly actor: Actor;
  readonly run: RunInSlices;
}

/** Lists the namespaces that have ids in the write. */
export function* collectIds({ namespaces }: Batch): Sliced<WrittenIds[]> {
  const withIds: WrittenIds[] = [];
  for (const [at, { namespace, blocks }] of namespaces.entries()) {
    if (blocks.some(({ ids }) => ids.length > 0)) withIds.push({ name: namespace, blocks });
    if (at % NAMESPACES_PER_STEP === 0) yield;
  }
  return withIds;
}

/** Returns the results by namespace. */
export async function lookUpIds(
  context: LookupContext,
  written: readonly WrittenIds[],
): Promise<Map<string, KnownIds>> {
  const { marks, nowMs, run } = context;
  const known = new Map<string, KnownIds>();
  const queries: BlockInNamespace[] = [];
  const losses: LossLookup[] = [];
  function* plan(): Sliced {
    for (const each of written) {
      known.set(each.name, NONE_KNOWN);
      for (const block of planQueries(context.state, each)) {
        queries.push(block);
        if (!block.isIndexed && marks.mayHave(markKey('lostIds', block.namespaceId)))
          losses.push(yield* planLossLookup(context, block));
      }
      if (known.size % NAMESPACES_PER_STEP === 0) yield;
    }
  }
  await run(plan());
  const judge = new MarkJudge(context);
  await marks.findIds(queries, (block, position, mark) => judge.noteId(block, position, mark), run);
  if (losses.length > 0)
    await marks.lookUp(losses, nowMs, (group, position, value) =>
      judge.noteLoss(losses[group] as LossLookup, position, value),
    );
  await takeUnlessReleased(context, judge.inDoubt);
  for (const [{ name, blocks }, found] of judge.results) {
    if (found.untrustedTags.length > 0) await run(compareRows(blocks, found));
    known.set(name, found);
  }
  return known;
}

/** Ids are looked up in the namespace that has the name now, and in those deleted ones whose rows are still billed. */
function planQueries(state: State, written: WrittenIds): BlockInNamespace[] {
  const { name, blocks } = written;
  const queries: BlockInNamespace[] = [];
  const add = (namespaceId: number, isIndexed: boolean, deleted?: RowHistory): void => {
    let first = 0;
    for (const block of blocks) {
      queries.push({ namespaceId, isIndexed, ids: block.ids, written, first, deleted });
      first += countIds(block);
    }
  };
  const namespace = findNamespace(state, name);
  if (namespace !== undefined) add(namespace.id, false);
  if (namespace?.hasIndexedIds) add(namespace.id, true);
  for (const { namespaceId, deletedIndex } of meteredPredecessors(state, name)) {
    const history = { countedBy: findCountingMeters(state, name, { goneAt: deletedIndex }) };
    add(namespaceId, false, history);
    add(namespaceId, true, history);
  }
  return queries;
}

function* planLossLookup({ state, nowMs }: LookupContext, block: BlockInNamespace): Sliced<LossLookup> {
  const fields: ByteString[] = [];
  for (let at = 0; at < block.ids.length; at += ID_WORDS) {
    fields.push(readWords(block.ids, at, ID_WORDS));
    yield;
  }
  const keptMs = block.deleted ? BEFORE_ALL_EXPIRIES : lookupTime(state, block.written.name, nowMs);
  return { key: markKey('lostIds', block.namespaceId), nowMs: keptMs, fields, block };
}

/** Decides what the marks that were found say about their rows. */
class MarkJudge {
  /** Only for the namespaces in which a mark was found. */
  readonly results = new Map<WrittenIds, LookupResults>();
  readonly inDoubt: MarkInDoubt[] = [];
  readonly #context: LookupContext;

  constructor(context: LookupContext) {
    this.#context = context;
  }

  noteId(block: BlockInNamespace, position: number, { isTimed, expiresAt, value }: FoundId): void {
    const found = this.#resultsOf(block.written);
    const keptMs = block.deleted ? BEFORE_ALL_EXPIRIES : found.keptMs;
    if (expiresAt <= (isTimed ? this.#context.nowMs : keptMs)) return;
    const take = (): void => this.#takeId(block, position, value, found);
    const { releasedKeys } = found;
    if (releasedKeys.length === 0) take();
    else {
      const field = readWords(block.ids, position * ID_WORDS, block.isIndexed ? ID_WORDS : HASH_WORDS);
      this.inDoubt.push({ releasedKeys, field: indexedFieldOf(field, value), seq: seqOfIdMark(value), take });
    }
  }

  noteLoss({ block, fields }: LossLookup, position: number, value: ByteString): void {
    const { written, first } = block;
    const found = this.#resultsOf(written);
    const loss: LossMark = JSON.parse(value);
    const history = historyAfterLoss(this.#context.state, written.name, loss);
    this.inDoubt.push({
      releasedKeys: found.releasedKeys,
      field: fields[position] as ByteString,
      seq: loss.seq,
      take: () => addHistory(found, first + position, history),
    });
  }

  #takeId(block: BlockInNamespace, position: number, value: ByteString, found: LookupResults): void {
    const { actor } = this.#context;
    const { ids, isIndexed, deleted } = block;
    const row = block.first + position;
    // A deleted namespace's name may be another tenant's now, so there too an event needs the same `index1`.
    const needsSameIndex = !isIndexed && (deleted !== undefined || actor.index !== undefined);
    if (needsSameIndex && tagOfIdMark(value) !== readWords(ids, position * ID_WORDS + HASH_WORDS, TAG_WORDS))
      return;
    const rowTag = isIndexed && !isUntrusted(actor) ? rowTagOfIndexedMark(value) : undefined;
    if (deleted !== undefined) addHistory(found, row, deleted);
    else if (rowTag === undefined) found.isStored[row] = 1;
    else found.untrustedTags[row] = [...(found.untrustedTags[row] ?? []), rowTag];
  }

  #resultsOf(written: WrittenIds): LookupResults {
    const { state, nowMs } = this.#context;
    const found = this.results.get(written) ?? {
      keptMs: lookupTime(state, written.name, nowMs),
      releasedKeys: findReleasedKeys(this.#context, written.name),
      isStored: new Uint8Array(written.blocks.reduce((sum, block) => sum + countIds(block), 0)),
      histories: [],
      distinctHistories: new Map(),
      untrustedTags: [],
    };
    this.results.set(written, found);
    return found;
  }
}

/** Takes the marks, except those whose row was voided so that it may be sent again. */
async function takeUnlessReleased(
  { marks, run }: LookupContext,
  found: readonly MarkInDoubt[],
): Promise<void> {
  for (const [keys, some] of groupBy(found, ({ releasedKeys }) => releasedKeys)) {
    const fields = some.map(({ field }) => field);
    const isReleased = new Uint8Array(some.length);
    const releases = keys.map((key) => ({ key, fields }));
    await marks.lookUp(releases, BEFORE_ALL_EXPIRIES, (_group, at, through) => {
      if ((some[at]?.seq ?? 0) <= decodeNumber(through)) isReleased[at] = 1;
    });
    await run(slicedMap(some, (mark, at) => isReleased[at] || mark.take()));
  }
}

/**
 * An id that an untrusted token has stored makes a duplicate only of the very same row. Otherwise a customer
 * could send a cheap row under the id of a costly one, and so keep the real one out of its bill.
 */
function* compareRows(blocks: readonly BatchBlock[], { isStored, untrustedTags }: LookupResults): Sliced {
  let position = 0;
  for (const block of blocks) {
    for (const row of rowsWithIds(block)) {
      if (untrustedTags[position]?.some((tag) => hasRowTag(row, tag))) isStored[position] = 1;
      position++;
      yield;
    }
  }
}

/** Adds to a row's history. A row can have been lost or deleted more than once. */
function addHistory({ histories, distinctHistories }: LookupResults, row: number, history: RowHistory): void {
  const other = histories[row] ?? NO_HISTORY;
  const united: RowHistory = {
    countedBy: uniteSerials(other.countedBy, history.countedBy),
    firstCopy: other.firstCopy ?? history.firstCopy,
  };
  const json = JSON.stringify(united);
  if (!distinctHistories.has(json)) distinctHistories.set(json, united);
  histories[row] = distinctHistories.get(json);
}

/**
 * The keys that have released ids, in the namespaces that have had this name. A row that was deleted with one of them
 * may have been sent again to the next, and voided there.
 */
function findReleasedKeys({ state, marks }: LookupContext, name: string): ByteString[] {
  const ids = [
    findNamespace(state, name)?.id,
    ...meteredPredecessors(state, name).map(({ namespaceId }) => namespaceId),
  ];
  return ids
    .flatMap((id) => (id === undefined ? [] : markKey('releasedIds', id)))
    .filter((key) => marks.mayHave(key));
}
