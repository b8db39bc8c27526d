/** Looks up a write's event ids in the marks. */

import { type RunInSlices, type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import type { Batch, BatchBlock } from '../../base/model/batch.js';
import { hasRowTag, rowsWithIds, rowTagOf } from '../../base/model/block-ids.js';
import { idsOf, type RowIds } from '../../base/model/id-hash.js';
import {
  indexedFields,
  type LossMark,
  markKey,
  rowTagOfIndexedMark,
  seqOfIdMark,
  tagOfIdMark,
} from '../../storage/dedup/entry-marks.js';
import type { MarkKeeper } from '../../storage/dedup/mark-keeper.js';
import { BEFORE_ALL_EXPIRIES, lookupTime } from '../../storage/dedup/mark-lifetime.js';
import type { ByteString } from '../../storage/dedup/ordered-store.js';
import type { Fields } from '../../storage/dedup/ttl-hash.js';
import { meteredPredecessors, wasMeteredAt } from '../../storage/state/deleted-namespaces.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { type Actor, isUntrusted } from '../access/actor.js';

/** For billed rows whose mark is of format 1: every meter is past it. */
export const FIRST_SEQ = 1;

/** What is known of one namespace's ids in a write, by their hashes. */
export interface KnownIds {
  /** Their rows are stored already. */
  readonly stored: Set<string>;
  /** Their rows are gone, but a meter has counted them. Each has the `_seq` that its row had. */
  readonly billed: Map<string, number>;
  /** If the writer is untrusted: what stands for each one's row. */
  readonly rowTags: Map<string, string>;
}

interface Found extends KnownIds {
  /** An untrusted token has stored a row with this tag under the id. */
  readonly untrusted: Map<string, string>;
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
  /** The time of the rows that have none of their own. */
  readonly arrivalMs: number;
}

/** For each namespace that has ids in the write. */
export function* writtenIdsOf({ namespaces }: Batch): Sliced<WrittenIds[]> {
  const withIds = yield* slicedFilter(namespaces, ({ blocks }) =>
    blocks.some(({ idHashes }) => idHashes.length > 0),
  );
  return yield* slicedMap(withIds, ({ namespace, blocks }) => ({
    name: namespace,
    blocks,
    ids: idsOf(blocks),
  }));
}

/** By namespace. */
export async function lookUpIds(
  asked: Asked,
  written: readonly WrittenIds[],
): Promise<Map<string, KnownIds>> {
  const foundByName = new Map<string, Found>();
  const lookups: Lookup[] = [];
  const addLookups = ({ name, ids }: WrittenIds): void => {
    const found: Found = { stored: new Set(), billed: new Map(), rowTags: new Map(), untrusted: new Map() };
    foundByName.set(name, found);
    lookups.push(...lookupsOfLive(asked, name, ids, found), ...lookupsOfDeleted(asked, name, ids, found));
  };
  await asked.run(slicedMap(written, addLookups));
  await asked.marks.lookUp(lookups, asked.nowMs, (lookup, row, value) => lookups[lookup]?.found(value, row));
  await asked.run(compareRows(asked, written, foundByName));
  return foundByName;
}

/** For the ids of untrusted tokens, which count only with the same row. */
function* compareRows(
  asked: Asked,
  written: readonly WrittenIds[],
  foundByName: ReadonlyMap<string, Found>,
): Sliced {
  for (const { name, blocks } of written) {
    yield;
    const { stored, rowTags, untrusted } = foundByName.get(name) as Found;
    if (isUntrusted(asked.actor))
      yield* forEachRow(blocks, (idHash, row) => rowTags.set(idHash, rowTagOf(row, asked.arrivalMs)));
    // Otherwise a customer could send a cheap row under an id first, and so keep out the real one.
    if (untrusted.size === 0) continue;
    yield* forEachRow(blocks, (idHash, row) => {
      const tag = untrusted.get(idHash);
      if (tag !== undefined && hasRowTag(row, tag)) stored.add(idHash);
    });
  }
}

function* forEachRow(blocks: readonly BatchBlock[], visit: (idHash: string, row: Buffer) => void): Sliced {
  for (const block of blocks) {
    let position = 0;
    for (const row of rowsWithIds(block)) {
      visit(block.idHashes[position++] as string, row);
      yield;
    }
  }
}

function lookupsOfLive(
  asked: Asked,
  name: string,
  ids: RowIds,
  { stored, billed, untrusted }: Found,
): Lookup[] {
  const { state, marks, nowMs } = asked;
  const isForOneIndex = asked.actor.index !== undefined;
  const namespace = findNamespace(state, name);
  if (namespace === undefined) return [];
  const { idHashes, indexTags } = ids;
  const keptMs = lookupTime(state, name, nowMs);
  const lostKey = markKey('lostIds', namespace.id);
  const hasLostIds = marks.mayHave(lostKey);
  const indexed = namespace.hasIndexedIds || hasLostIds ? indexedFields(ids) : [];
  const storeIndexed = (value: ByteString, row: number): void => {
    const rowTag = isUntrusted(asked.actor) ? undefined : rowTagOfIndexedMark(value);
    if (rowTag === undefined) stored.add(idHashes[row] as string);
    else untrusted.set(idHashes[row] as string, rowTag);
  };
  const storeIfOwn = (value: ByteString, row: number): void => {
    if (!isForOneIndex || tagOfIdMark(value) === indexTags[row]) stored.add(idHashes[row] as string);
  };
  const bill = (value: ByteString, row: number): void => {
    const { seq, countedAt = 0 }: LossMark = JSON.parse(value);
    if (wasMeteredAt(state, name, countedAt)) billed.set(idHashes[row] as string, seq);
  };
  const keys = [
    { key: markKey('ids', namespace.id), nowMs: keptMs },
    { key: markKey('timedIds', namespace.id), nowMs },
  ];
  return [
    ...keys.map((place) => ({ ...place, fields: idHashes, found: storeIfOwn })),
    ...(namespace.hasIndexedIds
      ? keys.map((place) => ({ ...place, fields: indexed, found: storeIndexed }))
      : []),
    ...(hasLostIds ? [{ key: lostKey, nowMs: keptMs, fields: indexed, found: bill }] : []),
  ];
}

/** The name may be another tenant's now, so only the same id with the same `index1` is the same event. */
function lookupsOfDeleted(
  { state, nowMs }: Asked,
  name: string,
  ids: RowIds,
  { billed }: KnownIds,
): Lookup[] {
  const predecessors = meteredPredecessors(state, name);
  if (predecessors.length === 0) return [];
  const { idHashes, indexTags } = ids;
  const indexed = indexedFields(ids);
  const bill = (value: ByteString, row: number): void =>
    void billed.set(idHashes[row] as string, seqOfIdMark(value) ?? FIRST_SEQ);
  const billIfSameIndex = (value: ByteString, row: number): void => {
    if (tagOfIdMark(value) === indexTags[row]) bill(value, row);
  };
  const billLost = (value: ByteString, row: number): void =>
    void billed.set(idHashes[row] as string, (JSON.parse(value) as LossMark).seq);
  return predecessors.flatMap(({ namespaceId }) => {
    const keys = [
      { key: markKey('ids', namespaceId), nowMs: BEFORE_ALL_EXPIRIES },
      { key: markKey('timedIds', namespaceId), nowMs },
    ];
    return [
      ...keys.map((place) => ({ ...place, fields: idHashes, found: billIfSameIndex })),
      ...keys.map((place) => ({ ...place, fields: indexed, found: bill })),
      { key: markKey('lostIds', namespaceId), nowMs: BEFORE_ALL_EXPIRIES, fields: indexed, found: billLost },
    ];
  });
}
