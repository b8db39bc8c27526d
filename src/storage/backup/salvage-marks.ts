/**
 * The marks after a salvage: those of the rows that are left, and every earlier one that can still be read, except
 * that lost rows may be sent again. Those that a meter has counted are marked as lost, so that it does not count them twice.
 */

import { join } from 'node:path';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { HASH_BYTES } from '../../base/model/id-hash.js';
import { backgroundEngine, type World } from '../backends.js';
import {
  ANY_NAMESPACE_ID,
  deriveMarks,
  indexedFieldOf,
  kindOfKey,
  markKey,
  namespaceIdOfKey,
  parseRequestMark,
  seqOfIdMark,
  tagOfIdMark,
  uniteLosses,
} from '../dedup/entry-marks.js';
import { isIdKey, toMarkPage } from '../dedup/id-fields.js';
import { MarkStore, toNewFields } from '../dedup/mark-store.js';
import type { ByteString, OpenOrderedStore } from '../dedup/ordered-store.js';
import { markStoredIds } from '../dedup/rebuild-marks.js';
import { encodeNumber } from '../dedup/records.js';
import type { LiveField } from '../dedup/ttl-hash.js';
import { MARKS_DIRECTORY } from '../disk/directory.js';
import { SCRATCH_DIRECTORY, type Section } from '../parts/part.js';
import type { PartFiles } from '../parts/part-files.js';
import { meteredDeletedIds } from '../state/deleted-namespaces.js';
import { decodeEntry } from '../state/entry-codec.js';
import { findErasures, wasErased } from '../state/erased-rows.js';
import type { State } from '../state/state.js';
import { Losses } from './salvage-losses.js';

export interface Salvaged {
  /** Without the lost sections. */
  readonly state: State;
  readonly entries: ReadonlyMap<number, Buffer>;
  readonly lostIndexes: readonly number[];
  readonly lostSections: readonly Section[];
}

export interface SalvagedMarks {
  /** A directory under `scratch/`. */
  readonly path: string;
  /** Whether some of the earlier marks could not be read. */
  readonly forgotSome: boolean;
}

export async function salvageMarks(
  { host, backends }: World,
  root: string,
  files: PartFiles,
  { state, entries, lostIndexes, lostSections }: Salvaged,
): Promise<SalvagedMarks> {
  const path = join(root, SCRATCH_DIRECTORY, MARKS_DIRECTORY);
  const openStore = backends.openMarks;
  const store = await MarkStore.open({ host, directory: path, openStore }, true);
  const reader = { engine: backends.engine(root, backgroundEngine(0)), files };
  let old: MarkStore | undefined;
  let hasOpenedWhole = true;
  const onFailure = (error: unknown): undefined => {
    hasOpenedWhole = false;
    return unlessDamaged(error);
  };
  const openOld = (open: OpenOrderedStore): Promise<MarkStore | undefined> =>
    MarkStore.open({ host, directory: join(root, MARKS_DIRECTORY), openStore: open, onFailure }, false).catch(
      onFailure,
    );
  try {
    await store.upgrade();
    await markStoredIds(store, reader, state, host.clock.now());
    // If RocksDB does not open, an empty one stands in for it, so that the runs can still be read.
    old = (await openOld(openStore)) ?? (await openOld(() => openStore(`${path}-empty`, true)));
    const carrier = new MarkCarrier(
      store,
      old,
      state,
      new Losses(state, reader, lostSections, [...lostIndexes, ...trailingLosses(entries)]),
    );
    for (const [index, bytes] of entries) {
      const marks = deriveMarks(decodeEntry(bytes), index);
      if (index > state.flushedThrough) await store.add(marks);
      // The earlier marks may lag behind the log, and these rows may have been in a lost part.
      else for (const group of marks) await carrier.carry(...toMarkPage(group));
    }
    const isWhole = await carrier.carryOldMarks();
    await store.add([], state.appliedIndex);
    await store.flush();
    return { path, forgotSome: !(hasOpenedWhole && isWhole) };
  } finally {
    await Promise.all([reader.engine.close(), store.close(), old?.close()]);
  }
}

/** The indexes of the loss entries that end the log. If the log's end vanished, rows may once have had these indexes. */
function trailingLosses(entries: Salvaged['entries']): number[] {
  const indexes: number[] = [];
  for (const [index, bytes] of [...entries].reverse()) {
    if (decodeEntry(bytes).kind !== 'loss') break;
    indexes.push(index);
  }
  return indexes;
}

function unlessDamaged(error: unknown): undefined {
  if (!hasType(error, 'damaged')) throw error;
  return undefined;
}

const toIndexedField = ({ field, value }: LiveField): ByteString => indexedFieldOf(field, value);

/** Carries earlier marks over into the new ones, which have those of the rows that are left. */
class MarkCarrier {
  readonly #store: MarkStore;
  readonly #old: MarkStore | undefined;
  readonly #state: State;
  readonly #losses: Losses;
  readonly #deletedIds: ReadonlySet<number>;

  constructor(store: MarkStore, old: MarkStore | undefined, state: State, losses: Losses) {
    this.#store = store;
    this.#old = old;
    this.#state = state;
    this.#losses = losses;
    this.#deletedIds = meteredDeletedIds(state);
  }

  /** False if damage kept it from reading them all. */
  async carryOldMarks(): Promise<boolean> {
    const old = this.#old;
    if (old === undefined) return false;
    let isWhole = true;
    for (const scan of old.scans()) {
      for (;;) {
        const next = await scan.next().catch(unlessDamaged);
        isWhole &&= next !== undefined;
        if (next === undefined || next.done) break;
        await this.carry(...next.value);
      }
    }
    return isWhole;
  }

  async carry(key: ByteString, all: readonly LiveField[]): Promise<void> {
    const id = namespaceIdOfKey(key);
    const kind = kindOfKey(key);
    const isLive = this.#state.namespaces.has(id);
    // If a lost entry made the namespace, the next new one will have its id.
    if (!isLive && !this.#deletedIds.has(id) && id !== ANY_NAMESPACE_ID) return;
    if (kind === 'lostIds' || kind === 'lostRequests') return this.#addLosses(key, all);
    const isRequests = kind === 'requests' || kind === 'timedRequests';
    // A request from past the end of the log is gone without a trace, and another will get its index.
    const marks = isRequests
      ? all.filter(({ value }) => parseRequestMark(value).seq <= this.#state.appliedIndex)
      : all;
    if (isRequests) await this.#markLostRequests(marks);
    const [present = []] = await this.#store.get([{ key, fields: marks.map(({ field }) => field) }]);
    const missing = marks.filter(({ value }, at) => present[at] !== value);
    const kept = isIdKey(key) && isLive ? await this.#setLostIdsApart(id, missing) : missing;
    await this.#store.add(kept.map((mark) => toNewFields(key, mark)));
  }

  /** Adds loss marks, each merged with any that an earlier salvage left for the same rows. */
  async #addLosses(key: ByteString, marks: readonly LiveField[]): Promise<void> {
    const fields = marks.map(({ field }) => field);
    const [present = []] = await this.#store.get([{ key, fields }]);
    const united = marks.map((mark, at) => {
      const earlier = present[at];
      if (earlier === undefined) return mark;
      return { ...mark, value: JSON.stringify(uniteLosses(JSON.parse(mark.value), JSON.parse(earlier))) };
    });
    await this.#store.add(united.map((mark) => toNewFields(key, mark)));
  }

  /** Returns the marks that stay as they are: their row is there, or it was dropped or erased. */
  async #setLostIdsApart(id: number, marks: readonly LiveField[]): Promise<LiveField[]> {
    const hasRow = await this.#haveRows(id, marks);
    const seqs = await this.#findSeqs(id, marks);
    const erasures = findErasures(this.#state, id);
    const kept: LiveField[] = [];
    const lost: LiveField[] = [];
    for (const [at, mark] of marks.entries()) {
      const seq = seqs[at];
      const field = toIndexedField(mark);
      if (
        hasRow[at] ||
        seq === undefined ||
        !this.#losses.mayInclude(id, seq) ||
        wasErased(erasures, seq, field.slice(HASH_BYTES))
      ) {
        kept.push(mark);
        continue;
      }
      const loss = this.#losses.describeRows(id, seq, mark.expiresAt);
      if (loss.countedBy.length > 0 || loss.firstCopy !== undefined)
        lost.push({ field, value: JSON.stringify({ ...loss, seq }), expiresAt: mark.expiresAt });
    }
    await this.#addLosses(markKey('lostIds', id), lost);
    return kept;
  }

  /** An earlier row with the same id, such as one that was voided, does not stand for a later one. */
  async #haveRows(id: number, marks: readonly LiveField[]): Promise<boolean[]> {
    const indexed = marks.map(toIndexedField);
    const plain = indexed.map((field) => field.slice(0, HASH_BYTES));
    const groups = [markKey('ids', id), markKey('timedIds', id)].flatMap((key) => [
      { key, fields: plain },
      { key, fields: indexed },
    ]);
    const found = await this.#store.get(groups);
    const isSameRow = (value: ByteString | undefined, group: number, at: number): boolean =>
      value !== undefined &&
      (seqOfIdMark(value) ?? 0) >= (seqOfIdMark((marks[at] as LiveField).value) ?? 0) &&
      (group % 2 === 1 || plain[at] + tagOfIdMark(value) === indexed[at]);
    return marks.map((_, at) => found.some((values, group) => isSameRow(values[at], group, at)));
  }

  /** A mark of format 1 has no `_seq`. It takes that of the mark that the upgrade added for its id, or else the first lost one. */
  async #findSeqs(id: number, marks: readonly LiveField[]): Promise<(number | undefined)[]> {
    const seqs = marks.map(({ value }) => seqOfIdMark(value));
    if (!seqs.includes(undefined)) return seqs;
    const key = markKey('ids', id);
    const groups = [
      { key, fields: marks.map(({ field }) => field) },
      { key, fields: marks.map(toIndexedField) },
    ];
    const [same, indexed] = (await this.#old?.get(groups).catch(unlessDamaged)) ?? [];
    const firstLost = this.#losses.firstSeq(id);
    return seqs.map((seq, at) => seq ?? seqOfIdMark(same?.[at] ?? indexed?.[at] ?? '') ?? firstLost);
  }

  async #markLostRequests(marks: readonly LiveField[]): Promise<void> {
    for (const { value, expiresAt } of marks) {
      const { seq, namespaceIds } = parseRequestMark(value);
      for (const id of namespaceIds) {
        const loss = await this.#losses.describeRequest(id, seq, expiresAt);
        if (loss === undefined) continue;
        const mark = { field: encodeNumber(seq), value: JSON.stringify(loss), expiresAt };
        await this.#addLosses(markKey('lostRequests', id), [mark]);
      }
    }
  }
}
