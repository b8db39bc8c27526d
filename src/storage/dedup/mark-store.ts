/**
 * All marks of a store, in one directory. Those of event ids are nearly all of them, and are kept in runs. The others, with
 * values of any length, are in a hash in RocksDB. Each half has its own cursor, and after a crash either may be ahead.
 *
 * Calls that change it must not overlap, and after one has failed it must be opened anew. Reads and `compact` may overlap.
 */

import type { Host } from '../../base/host/host.js';
import { inSlices, type RunInSlices } from '../../base/jobs/slices.js';
import { countIds, filterIds } from '../../base/model/id-hash.js';
import type { MarksStats } from '../results.js';
import {
  DEFAULT_DEDUP_WINDOW_MS,
  kindOfKey,
  MARK_KINDS,
  markKey,
  type NewMarks,
  namespaceIdOfKey,
} from './entry-marks.js';
import { isIdKey, keyOfOwner, type MarkPage, pagesOfFlatMarks, toIdQuery, toNewIds } from './id-fields.js';
import { BEFORE_ALL_EXPIRIES } from './mark-lifetime.js';
import type { ByteString, OpenOrderedStore } from './ordered-store.js';
import { HAS_RUNS_KEY } from './records.js';
import { namespaceIdOfOwner, ownerOf } from './runs/flat-mark.js';
import type { NewIds } from './runs/fresh-marks.js';
import type { IdQuery, OnFoundId } from './runs/id-search.js';
import { IdStore } from './runs/id-store.js';
import { readManifest } from './runs/manifest.js';
import { explainFileError } from './runs/run-files.js';
import type { RunsPlace } from './runs/run-set.js';
import {
  type Fields,
  type IsNeeded,
  type LiveField,
  type NewFields,
  type OnLive,
  TtlHash,
} from './ttl-hash.js';

const MARKS_PER_PAGE = 2048;

export interface MarksPlace extends RunsPlace {
  readonly openStore: OpenOrderedStore;
}

/** A mark that was read, to be added again with its expiry. */
export function toNewFields(key: ByteString, { field, value, expiresAt }: LiveField): NewFields {
  const ttlMs = DEFAULT_DEDUP_WINDOW_MS;
  return { key, fields: [field], values: [value], setAt: expiresAt - ttlMs, ttlMs };
}

export function countMarks(group: NewMarks): number {
  return 'ids' in group ? countIds(group) : group.fields.length;
}

export class MarkStore {
  readonly #hash: TtlHash;
  readonly #ids: IdStore;
  readonly #inSlices: RunInSlices;
  #hasRuns: boolean;
  /** The hash is only told its cursor along with fields, and at a flush. */
  #hashCursor: number;

  static async open(place: MarksPlace, mayCreate: boolean): Promise<MarkStore> {
    const { host, directory, openStore } = place;
    const hash = await TtlHash.open(await openStore(directory, mayCreate));
    try {
      const hasRuns = (await hash.store.get([HAS_RUNS_KEY]))[0] !== undefined;
      const manifest = await readManifest(host.disk, directory, hasRuns).catch(place.onFailure);
      const ids = await IdStore.open(
        place,
        manifest || { cursor: hash.cursor, reached: hash.cursor, runs: [] },
      );
      return new MarkStore(host, hash, ids, hasRuns);
    } catch (error) {
      await hash.store.close().catch(() => {});
      throw explainFileError(error);
    }
  }

  private constructor({ clock }: Host, hash: TtlHash, ids: IdStore, hasRuns: boolean) {
    this.#hash = hash;
    this.#ids = ids;
    this.#inSlices = (work) => inSlices(clock, work);
    this.#hasRuns = hasRuns;
    this.#hashCursor = hash.cursor;
  }

  /** The last entry whose marks are all there. */
  get cursor(): number {
    return Math.min(this.#hashCursor, this.#ids.progress.cursor);
  }

  /** The last entry of which some marks may be there. */
  get reached(): number {
    return Math.max(this.#hashCursor, this.#ids.progress.reached);
  }

  get runBytes(): number {
    return this.#ids.bytes;
  }

  /**
   * Moves the ids that format 1 kept in the hash into runs. It must come before the first change. They leave the hash only once
   * the runs are durable, so if it is cut short it can start again: a mark that is there twice does no harm.
   */
  async upgrade(): Promise<void> {
    if (this.#hasRuns) return;
    const keys = [...this.#hash.counts().keys()].filter(isIdKey);
    for (const key of keys)
      for await (const [, marks] of this.#scanHash(key))
        await this.add(marks.map((mark) => toNewFields(key, mark)));
    await this.#ids.flush();
    for (const key of keys) await this.#hash.drop(key);
    await this.#hash.store.write([{ kind: 'put', key: HAS_RUNS_KEY, value: '1' }]);
    this.#hasRuns = true;
    await this.#hash.compact();
  }

  /** Stores marks without reading. With a cursor they complete the entries up to it, and a half that has those skips them. */
  async add(groups: readonly NewMarks[], cursor?: number): Promise<void> {
    const ids: NewIds[] = [];
    const others: NewFields[] = [];
    for (const group of groups) {
      if ('ids' in group) ids.push(group);
      else if (isIdKey(group.key)) ids.push(...toNewIds(group));
      else others.push(group);
    }
    if (cursor === undefined || cursor > this.#ids.progress.cursor) await this.#ids.add(ids, cursor);
    if (cursor !== undefined && cursor <= this.#hashCursor) return;
    if (others.length > 0) await this.#hash.add(others, cursor);
    this.#hashCursor = cursor ?? this.#hashCursor;
  }

  findIds<Query extends IdQuery>(
    queries: readonly Query[],
    onFound: OnFoundId<Query>,
    run: RunInSlices = this.#inSlices,
  ): Promise<void> {
    return this.#ids.find(queries, onFound, run);
  }

  /** For all marks but those of ids. */
  lookUp(groups: readonly Fields[], nowMs: number, onLive: OnLive): Promise<void> {
    return this.#hash.lookUp(groups, nowMs, onLive);
  }

  /** The same. */
  has(key: ByteString): boolean {
    return this.#hash.has(key);
  }

  /** For each group, a value of each field, whether or not it has expired. Of an id's marks it gives the newest. */
  async get(groups: readonly Fields[]): Promise<(ByteString | undefined)[][]> {
    const values = await this.#hash.get(groups, BEFORE_ALL_EXPIRIES);
    const queries = groups.flatMap(({ key, fields }, group) =>
      (isIdKey(key) ? fields : []).map((field, at) => ({ ...toIdQuery(key, field), key, group, at })),
    );
    await this.findIds(queries, ({ key, group, at }, _position, { isTimed, value }) => {
      const found = values[group] as (ByteString | undefined)[];
      // A value starts with its `_seq`.
      if (isTimed === (kindOfKey(key) === 'timedIds') && value >= (found[at] ?? '')) found[at] = value;
    });
    return values;
  }

  /** The groups without the marks that are live at that time. */
  async findMissing(groups: readonly NewMarks[], nowMs: number): Promise<NewMarks[]> {
    const ids = groups
      .filter((group) => 'ids' in group)
      .map((group) => ({ ...group, isFound: new Uint8Array(countIds(group)) }));
    await this.findIds(ids, (group, position, { isTimed, expiresAt }) => {
      if (isTimed === group.isTimed && expiresAt > nowMs) group.isFound[position] = 1;
    });
    const missingIds = ids.map(({ isFound, ...group }) => ({
      ...group,
      ids: filterIds(group, (position) => !isFound[position]),
      rowTags: group.rowTags?.filter((_, position) => !isFound[position]),
    }));
    const others = groups.filter((group) => 'fields' in group);
    const found = await this.#hash.get(others, nowMs);
    const missingOthers = others.map((group, at) => {
      const isMissing = (_: ByteString, position: number): boolean => found[at]?.[position] === undefined;
      return { ...group, fields: group.fields.filter(isMissing), values: group.values?.filter(isMissing) };
    });
    return [...missingIds, ...missingOthers];
  }

  /** Between them, they give every mark that was flushed. Damage ends only the one that meets it. */
  *scans(): Generator<AsyncGenerator<MarkPage>> {
    async function* asPages(scan: () => Promise<Int32Array>): AsyncGenerator<MarkPage> {
      yield* pagesOfFlatMarks(await scan());
    }
    for (const scan of this.#ids.scans()) yield asPages(scan);
    for (const key of this.#hash.counts().keys()) yield this.#scanHash(key);
  }

  /** By namespace id, about how many marks take space. */
  counts(): Map<number, number> {
    const counts = new Map<number, number>();
    const add = (id: number, count: number): unknown => counts.set(id, (counts.get(id) ?? 0) + count);
    for (const [owner, count] of this.#ids.counts) add(namespaceIdOfOwner(owner), count);
    for (const [key, count] of this.#hash.counts()) add(namespaceIdOfKey(key), count);
    return counts;
  }

  /** These namespaces get no more marks. After the next `compact` no file has theirs. */
  async erase(namespaceIds: readonly number[]): Promise<void> {
    await this.#ids.erase(namespaceIds.flatMap((id) => [ownerOf(id, false), ownerOf(id, true)]));
    for (const id of namespaceIds) for (const kind of MARK_KINDS) await this.#hash.drop(markKey(kind, id));
  }

  /** Drops the generations that have ended, but for the keys in them that are needed. */
  async expire(nowMs: number, isNeeded: IsNeeded): Promise<void> {
    await this.#ids.expire(nowMs, ({ owner, lastExpiry }) => isNeeded(keyOfOwner(owner), lastExpiry));
    await this.#hash.expire(nowMs, isNeeded);
  }

  /** Gives back the space of what was dropped, and does the merges that are due. */
  async compact(nowMs: number): Promise<void> {
    await this.#ids.compact(nowMs);
    await this.#hash.compact();
  }

  async flush(): Promise<void> {
    const hash = this.#hash;
    await this.#ids.flush();
    await hash.add([], this.#hashCursor);
    await hash.saveCounts();
    await hash.store.flush();
  }

  /** Reads every mark, and so checks its checksum. */
  async check(signal?: AbortSignal): Promise<void> {
    await this.#ids.check(signal);
    await this.#hash.check(signal);
  }

  /** Puts a copy, as of the last flush or later, into an empty directory, and names its files. */
  async copyTo(directory: string): Promise<string[]> {
    return [...(await this.#hash.store.copyTo(directory)), ...(await this.#ids.copyTo(directory))];
  }

  async stats(): Promise<MarksStats> {
    const stats = await this.#hash.store.stats();
    return { ...stats, bytes: stats.bytes + this.#ids.bytes };
  }

  async close(): Promise<void> {
    await this.#ids.close().finally(() => this.#hash.store.close());
  }

  /** Before it fails, it gives what it has read. */
  async *#scanHash(key: ByteString): AsyncGenerator<MarkPage> {
    const marks: LiveField[] = [];
    try {
      for await (const mark of this.#hash.scan(key, BEFORE_ALL_EXPIRIES))
        if (marks.push(mark) === MARKS_PER_PAGE) yield [key, marks.splice(0)];
    } catch (error) {
      yield [key, marks];
      throw error;
    }
    yield [key, marks];
  }
}
