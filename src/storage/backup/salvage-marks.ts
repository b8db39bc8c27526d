/**
 * The marks after a salvage: those of the rows that are left, and every earlier one that can still be read, except
 * that lost rows may be sent again. Those that a meter has counted are marked as lost, so that it does not count them twice.
 */

import { join } from 'node:path';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { HASH_BYTES, TAG_BYTES } from '../../base/model/id-hash.js';
import { backgroundEngine, type World } from '../backends.js';
import {
  ANY_NAMESPACE_ID,
  DEFAULT_DEDUP_WINDOW_MS,
  kindOfKey,
  type LossMark,
  markKey,
  marksOf,
  namespaceIdOfKey,
  parseRequestMark,
  seqOfIdMark,
  tagOfIdMark,
} from '../dedup/entry-marks.js';
import { BEFORE_ALL_EXPIRIES } from '../dedup/mark-lifetime.js';
import type { ByteString } from '../dedup/ordered-store.js';
import { markStoredIds } from '../dedup/rebuild-marks.js';
import { encodeNumber } from '../dedup/records.js';
import { type LiveField, type NewFields, TtlHash } from '../dedup/ttl-hash.js';
import { MARKS_DIRECTORY } from '../disk/directory.js';
import { SCRATCH_DIRECTORY, type Section } from '../parts/part.js';
import type { PartFiles } from '../parts/part-files.js';
import { meteredDeletedIds } from '../state/deleted-namespaces.js';
import { decodeEntry } from '../state/entry-codec.js';
import type { State } from '../state/state.js';
import { Losses } from './salvage-losses.js';

const MARKS_PER_PAGE = 2048;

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
  const hash = await TtlHash.open(await backends.openMarks(path, true));
  const reader = { engine: backends.engine(root, backgroundEngine(0)), files };
  let old: TtlHash | undefined;
  try {
    await markStoredIds(hash, reader, state, host.clock.now());
    old = await backends
      .openMarks(join(root, MARKS_DIRECTORY), false)
      .then(TtlHash.open)
      .catch(unlessDamaged);
    const carrier = new Carrier(
      hash,
      old,
      state,
      new Losses(state, reader, lostSections, [...lostIndexes, ...trailingLosses(entries)]),
    );
    for (const [index, bytes] of entries) {
      const marks = marksOf(decodeEntry(bytes), index);
      if (index > state.flushedThrough) await hash.add(marks);
      // The earlier marks may lag behind the log, and these rows may have been in a lost part.
      else for (const group of marks) await carrier.carry(group.key, fieldsIn(group));
    }
    const isWhole = await carrier.carryOldMarks();
    await hash.add([], state.appliedIndex);
    await hash.saveCounts();
    await hash.store.flush();
    return { path, forgotSome: !isWhole };
  } finally {
    await Promise.all([reader.engine.close(), hash.store.close(), old?.store.close()]);
  }
}

/** The indexes of the losses that end the log. If its end was lost without a trace, they were once those of rows. */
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

function fieldsIn({ fields, values, valuePrefix = '', setAt, ttlMs }: NewFields): LiveField[] {
  return fields.map((field, at) => ({
    field,
    value: valuePrefix + (values?.[at] ?? ''),
    expiresAt: setAt + ttlMs,
  }));
}

function markOf(key: ByteString, { field, value, expiresAt }: LiveField): NewFields {
  const ttlMs = DEFAULT_DEDUP_WINDOW_MS;
  return { key, fields: [field], values: [value], setAt: expiresAt - ttlMs, ttlMs };
}

/** The field of an id's mark, in the form that includes its `index1`. */
function indexedFieldOf({ field, value }: LiveField): ByteString {
  return field.length > HASH_BYTES ? field : field + tagOfIdMark(value);
}

/** Carries earlier marks over into the new ones, which have those of the rows that are left. */
class Carrier {
  readonly #hash: TtlHash;
  readonly #old: TtlHash | undefined;
  readonly #state: State;
  readonly #losses: Losses;
  readonly #deletedIds: ReadonlySet<number>;
  /** By namespace id and tag of an `index1`: when its rows were last erased. */
  readonly #erasedAt = new Map<string, number>();

  constructor(hash: TtlHash, old: TtlHash | undefined, state: State, losses: Losses) {
    this.#hash = hash;
    this.#old = old;
    this.#state = state;
    this.#losses = losses;
    this.#deletedIds = meteredDeletedIds(state);
    for (const { namespaceId, indexSha256 = '', requestedAt } of state.erasures.values()) {
      const name = `${namespaceId} ${Buffer.from(indexSha256, 'hex').toString('latin1', 0, TAG_BYTES)}`;
      this.#erasedAt.set(name, Math.max(requestedAt, this.#erasedAt.get(name) ?? 0));
    }
  }

  /** False if damage kept it from reading them all. */
  async carryOldMarks(): Promise<boolean> {
    const old = this.#old;
    if (old === undefined) return false;
    let isWhole = true;
    for (const key of old.counts().keys()) {
      const marks = old.scan(key, BEFORE_ALL_EXPIRIES);
      let page: LiveField[] = [];
      for (;;) {
        const next = await marks.next().catch(unlessDamaged);
        isWhole &&= next !== undefined;
        if (next === undefined || next.done) break;
        if (page.push(next.value) < MARKS_PER_PAGE) continue;
        await this.carry(key, page);
        page = [];
      }
      await this.carry(key, page);
    }
    return isWhole;
  }

  async carry(key: ByteString, all: readonly LiveField[]): Promise<void> {
    const id = namespaceIdOfKey(key);
    const kind = kindOfKey(key);
    const isLive = this.#state.namespaces.has(id);
    // If a lost entry made the namespace, the next new one will have its id.
    if (!isLive && !this.#deletedIds.has(id) && id !== ANY_NAMESPACE_ID) return;
    const isRequests = kind === 'requests' || kind === 'timedRequests';
    // A request from past the end of the log is gone without a trace, and another will get its index.
    const marks = isRequests
      ? all.filter(({ value }) => parseRequestMark(value).seq <= this.#state.appliedIndex)
      : all;
    if (isRequests) await this.#markLostRequests(marks);
    const [present = []] = await this.#hash.get(
      [{ key, fields: marks.map(({ field }) => field) }],
      BEFORE_ALL_EXPIRIES,
    );
    const missing = marks.filter(({ value }, at) => present[at] !== value);
    const isIds = kind === 'ids' || kind === 'timedIds';
    await this.#hash.add(
      isIds && isLive ? await this.#sortIds(key, missing) : missing.map((mark) => markOf(key, mark)),
    );
  }

  /** An id whose row is not lost stays as it is: the row is there, or it was dropped or erased. */
  async #sortIds(key: ByteString, marks: readonly LiveField[]): Promise<NewFields[]> {
    const id = namespaceIdOfKey(key);
    const hasRow = await this.#haveRows(id, marks);
    const seqs = await this.#seqsOf(id, marks);
    return marks.flatMap((mark, at) => {
      const seq = seqs[at];
      if (hasRow[at] || seq === undefined || !this.#losses.mayInclude(id, seq) || this.#wasErased(id, mark))
        return markOf(key, mark);
      const loss: LossMark = { seq, countedAt: this.#losses.countedAt(id, seq) };
      if (loss.countedAt === undefined) return [];
      const lost = { field: indexedFieldOf(mark), value: JSON.stringify(loss), expiresAt: mark.expiresAt };
      return markOf(markKey('lostIds', id), lost);
    });
  }

  async #haveRows(id: number, marks: readonly LiveField[]): Promise<boolean[]> {
    const indexed = marks.map(indexedFieldOf);
    const plain = indexed.map((field) => field.slice(0, HASH_BYTES));
    const groups = [markKey('ids', id), markKey('timedIds', id)].flatMap((key) => [
      { key, fields: plain },
      { key, fields: indexed },
    ]);
    const found = await this.#hash.get(groups, BEFORE_ALL_EXPIRIES);
    const isSameRow = (value: ByteString | undefined, group: number, at: number): boolean =>
      value !== undefined && (group % 2 === 1 || plain[at] + tagOfIdMark(value) === indexed[at]);
    return marks.map((_, at) => found.some((values, group) => isSameRow(values[at], group, at)));
  }

  /** A mark of format 1 has none. The upgrade gave it a twin that has; failing that, it counts as the first lost. */
  async #seqsOf(id: number, marks: readonly LiveField[]): Promise<(number | undefined)[]> {
    const seqs = marks.map(({ value }) => seqOfIdMark(value));
    if (!seqs.includes(undefined)) return seqs;
    const key = markKey('ids', id);
    const groups = [
      { key, fields: marks.map(({ field }) => field) },
      { key, fields: marks.map(indexedFieldOf) },
    ];
    const [same, indexed] = (await this.#old?.get(groups, BEFORE_ALL_EXPIRIES).catch(unlessDamaged)) ?? [];
    const firstLost = this.#losses.firstSeq(id);
    return seqs.map((seq, at) => seq ?? seqOfIdMark(same?.[at] ?? indexed?.[at] ?? '') ?? firstLost);
  }

  #wasErased(id: number, mark: LiveField): boolean {
    const erasedAt = this.#erasedAt.get(`${id} ${indexedFieldOf(mark).slice(HASH_BYTES)}`);
    return erasedAt !== undefined && erasedAt >= mark.expiresAt - DEFAULT_DEDUP_WINDOW_MS;
  }

  async #markLostRequests(marks: readonly LiveField[]): Promise<void> {
    const lost: NewFields[] = [];
    for (const { value, expiresAt } of marks) {
      const { seq, namespaceIds } = parseRequestMark(value);
      for (const id of namespaceIds) {
        const loss = await this.#losses.ofRequest(id, seq);
        if (loss === undefined) continue;
        const mark = { field: encodeNumber(seq), value: JSON.stringify(loss), expiresAt };
        lost.push(markOf(markKey('lostRequests', id), mark));
      }
    }
    await this.#hash.add(lost);
  }
}
