/** Looks up a write's event ids in the marks. */

import { type RunInSlices, type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import type { Batch, BatchBlock } from '../../base/model/batch.js';
import { hasRowTag, rowsWithIds } from '../../base/model/block-ids.js';
import { concatIds, type RowIds } from '../../base/model/id-hash.js';
import { type LossMark, markKey, rowTagOfIndexedMark, tagOfIdMark } from '../../storage/dedup/entry-marks.js';
import type { MarkKeeper } from '../../storage/dedup/mark-keeper.js';
import { BEFORE_ALL_EXPIRIES, lookupTime } from '../../storage/dedup/mark-lifetime.js';
import type { ByteString } from '../../storage/dedup/ordered-store.js';
import type { Fields } from '../../storage/dedup/ttl-hash.js';
import { findCountingMeters, uniteSerials } from '../../storage/state/counting-meters.js';
import { meteredPredecessors } from '../../storage/state/deleted-namespaces.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, isUntrusted } from '../access/actor.js';

/** What the store knows of the earlier copy of some rows, which is gone. */
export interface Past extends Pick<LossMark, 'firstCopy'> {
  /** The serials of the meters that must not count them again. */
  readonly countedBy: readonly number[];
}

export const NO_PAST: Past = { countedBy: [] };

/** If no meter had counted the rows, they are new to all. */
export function pastOfLoss(state: State, name: string, loss: LossMark): Past {
  const countedBy = loss.countedBy.length > 0 ? findCountingMeters(state, name, loss) : [];
  return { countedBy, firstCopy: loss.firstCopy };
}

/**
 * What is known of one namespace's ids in a write, by their positions in all its blocks. A Set of a million ids would
 * hold the main thread each time that it grows.
 */
export interface KnownIds {
  /** 1 if the row is stored already. */
  readonly isStored: Uint8Array;
  /** Where the row is gone. Rows with the same past share the object. */
  readonly pasts: (Past | undefined)[];
}

interface Found extends KnownIds {
  /** By their JSON. */
  readonly distinctPasts: Map<string, Past>;
  /** Where an untrusted token has stored a row under the id: what stands for that row. */
  readonly untrustedTags: (string | undefined)[];
}

export interface WrittenIds {
  readonly name: string;
  readonly blocks: readonly BatchBlock[];
  /** Those of all the blocks. */
  readonly ids: RowIds;
}

interface Lookup extends Fields {
  /** Takes the mark of the id at that position. */
  found(value: ByteString, row: number): void;
}

interface Asked {
  readonly state: State;
  readonly marks: MarkKeeper;
  readonly nowMs: number;
  readonly actor: Actor;
  readonly run: RunInSlices;
}

/** For each namespace that has ids in the write. */
export function* writtenIdsOf({ namespaces }: Batch): Sliced<WrittenIds[]> {
  const withIds = yield* slicedFilter(namespaces, ({ blocks }) =>
    blocks.some(({ idHashes }) => idHashes.length > 0),
  );
  return yield* slicedMap(withIds, ({ namespace, blocks }) => ({
    name: namespace,
    blocks,
    ids: concatIds(blocks),
  }));
}

/** By namespace. */
export async function lookUpIds(
  asked: Asked,
  written: readonly WrittenIds[],
): Promise<Map<string, KnownIds>> {
  const foundByName = new Map<string, Found>();
  const lookups: Lookup[] = [];
  function* addLookups(): Sliced {
    for (const { name, ids } of written) {
      const isStored = new Uint8Array(ids.idHashes.length);
      const found: Found = { isStored, pasts: [], distinctPasts: new Map(), untrustedTags: [] };
      foundByName.set(name, found);
      lookups.push(...(yield* lookupsOfLive(asked, name, ids, found)));
      lookups.push(...(yield* lookupsOfDeleted(asked, name, ids, found)));
      yield;
    }
  }
  await asked.run(addLookups());
  await asked.marks.lookUp(lookups, asked.nowMs, (lookup, row, value) => lookups[lookup]?.found(value, row));
  await asked.run(compareRows(written, foundByName));
  return foundByName;
}

/** An untrusted token's id counts only with the same row. Otherwise a cheap row could keep out the real one. */
function* compareRows(written: readonly WrittenIds[], foundByName: ReadonlyMap<string, Found>): Sliced {
  for (const { name, blocks } of written) {
    yield;
    const { isStored, untrustedTags } = foundByName.get(name) as Found;
    if (untrustedTags.length === 0) continue;
    let position = 0;
    for (const block of blocks) {
      for (const row of rowsWithIds(block)) {
        const tag = untrustedTags[position];
        if (tag !== undefined && hasRowTag(row, tag)) isStored[position] = 1;
        position++;
        yield;
      }
    }
  }
}

/** The fields of ids that count only within their `index1`. */
function slicedIndexedFields({ idHashes, indexTags }: RowIds): Sliced<ByteString[]> {
  return slicedMap(idHashes, (idHash, row) => idHash + indexTags[row]);
}

/** A row can have been gone several times. */
function notePast({ pasts, distinctPasts }: Found, row: number, past: Past): void {
  const other = pasts[row] ?? NO_PAST;
  const united: Past = {
    countedBy: uniteSerials(other.countedBy, past.countedBy),
    firstCopy: other.firstCopy ?? past.firstCopy,
  };
  const json = JSON.stringify(united);
  if (!distinctPasts.has(json)) distinctPasts.set(json, united);
  pasts[row] = distinctPasts.get(json);
}

function lossReader(state: State, name: string, found: Found): Lookup['found'] {
  return (value, row) => notePast(found, row, pastOfLoss(state, name, JSON.parse(value)));
}

function* lookupsOfLive(asked: Asked, name: string, ids: RowIds, found: Found): Sliced<Lookup[]> {
  const { state, marks, nowMs } = asked;
  const { isStored, untrustedTags } = found;
  const isForOneIndex = asked.actor.index !== undefined;
  const namespace = findNamespace(state, name);
  if (namespace === undefined) return [];
  const { idHashes, indexTags } = ids;
  const keptMs = lookupTime(state, name, nowMs);
  const lostKey = markKey('lostIds', namespace.id);
  const hasLostIds = marks.mayHave(lostKey);
  const indexed = namespace.hasIndexedIds || hasLostIds ? yield* slicedIndexedFields(ids) : [];
  const storeIndexed = (value: ByteString, row: number): void => {
    const rowTag = isUntrusted(asked.actor) ? undefined : rowTagOfIndexedMark(value);
    if (rowTag === undefined) isStored[row] = 1;
    else untrustedTags[row] = rowTag;
  };
  const storeIfOwn = (value: ByteString, row: number): void => {
    if (!isForOneIndex || tagOfIdMark(value) === indexTags[row]) isStored[row] = 1;
  };
  const keys = [
    { key: markKey('ids', namespace.id), nowMs: keptMs },
    { key: markKey('timedIds', namespace.id), nowMs },
  ];
  const lookups: Lookup[] = keys.map((place) => ({ ...place, fields: idHashes, found: storeIfOwn }));
  if (namespace.hasIndexedIds)
    lookups.push(...keys.map((place) => ({ ...place, fields: indexed, found: storeIndexed })));
  if (hasLostIds)
    lookups.push({ key: lostKey, nowMs: keptMs, fields: indexed, found: lossReader(state, name, found) });
  return lookups;
}

/** The name may be another tenant's now, so only the same id with the same `index1` is the same event. */
function* lookupsOfDeleted(
  { state, nowMs }: Asked,
  name: string,
  ids: RowIds,
  known: Found,
): Sliced<Lookup[]> {
  const predecessors = meteredPredecessors(state, name);
  if (predecessors.length === 0) return [];
  const { idHashes, indexTags } = ids;
  const indexed = yield* slicedIndexedFields(ids);
  const noteLost = lossReader(state, name, known);
  return predecessors.flatMap(({ namespaceId, deletedIndex }) => {
    const past = { countedBy: findCountingMeters(state, name, { goneAt: deletedIndex }) };
    const note = (_value: ByteString, row: number): void => notePast(known, row, past);
    const noteIfSameIndex = (value: ByteString, row: number): void => {
      if (tagOfIdMark(value) === indexTags[row]) note(value, row);
    };
    const keys = [
      { key: markKey('ids', namespaceId), nowMs: BEFORE_ALL_EXPIRIES },
      { key: markKey('timedIds', namespaceId), nowMs },
    ];
    return [
      ...keys.map((place) => ({ ...place, fields: idHashes, found: noteIfSameIndex })),
      ...keys.map((place) => ({ ...place, fields: indexed, found: note })),
      { key: markKey('lostIds', namespaceId), nowMs: BEFORE_ALL_EXPIRIES, fields: indexed, found: noteLost },
    ];
  });
}
