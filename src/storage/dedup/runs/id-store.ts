/**
 * The marks of event ids. Nearly every id is new, so a lookup should end at a filter, and marks should reach the disk in bulk.
 * New marks gather in memory, since the log has them, and are then written as a sorted run for each generation. Runs are
 * merged in the background.
 *
 * Calls that change it must not overlap, and after one has failed it must be opened anew. Reads and `compact` may overlap.
 */

import type { Host } from '../../../base/host/host.js';
import { Semaphore } from '../../../base/jobs/semaphore.js';
import { inSlices, type RunInSlices, type Sliced } from '../../../base/jobs/slices.js';
import { countIds } from '../../../base/model/id-hash.js';
import { KIND_AT, MARK_WORDS, ownerOf, ownerOfKind } from './flat-mark.js';
import { FreshMarks, type NewIds } from './fresh-marks.js';
import { type IdQuery, type OnFoundId, searchIds } from './id-search.js';
import type { Manifest, Progress } from './manifest.js';
import { planMerge } from './plan-merge.js';
import type { Owned, Run } from './run.js';
import { fileBytesOf } from './run-format.js';
import { RunSet, type RunsPlace } from './run-set.js';

const ITEMS_PER_STEP = 2048;
const PAGES_PER_SCAN = 64;
/** After so many runs have been written during one round of merges, the next waits for that. */
const UNMERGED_WRITES_MAX = 32;

export class IdStore {
  readonly #host: Host;
  readonly #set: RunSet;
  readonly #fresh: FreshMarks;
  /** By owner, how many marks are not dropped. */
  readonly #counts = new Map<number, number>();
  /** The owners that were erased since it was opened. A merge under way may still copy their marks. */
  readonly #erasedOwners = new Set<number>();
  readonly #merging = new Semaphore(1);
  #progress: Progress;
  #unmergedWrites = 0;
  #isClosed = false;

  static async open(place: RunsPlace, manifest: Manifest): Promise<IdStore> {
    const store = new IdStore(place.host, await RunSet.open(place, manifest), manifest);
    for (const run of store.#set.runs) store.#countRun(run, 1);
    return store;
  }

  private constructor(host: Host, set: RunSet, { cursor, reached }: Progress) {
    this.#host = host;
    this.#set = set;
    this.#fresh = new FreshMarks(host.random.bytes(4).readInt32LE());
    this.#progress = { cursor, reached };
  }

  get progress(): Progress {
    return this.#progress;
  }

  /** By owner, how many marks it has. */
  get counts(): ReadonlyMap<number, number> {
    return this.#counts;
  }

  /** Of the runs. */
  get bytes(): number {
    return this.#set.runs.reduce((sum, { info }) => sum + fileBytesOf(info), 0);
  }

  /** Adds marks without reading any. They complete the entries up to `cursor`. */
  async add(groups: readonly NewIds[], cursor: number = this.#progress.cursor): Promise<void> {
    this.#progress = { ...this.#progress, reached: Math.max(cursor, this.#progress.reached) };
    const next = { group: 0, position: 0 };
    while (!(await inSlices(this.#host.clock, this.#addWhileRoom(groups, next)))) await this.flush();
    this.#progress = { ...this.#progress, cursor };
  }

  find<Query extends IdQuery>(
    queries: readonly Query[],
    onFound: OnFoundId<Query>,
    run: RunInSlices,
  ): Promise<void> {
    return searchIds(this.#fresh, this.#set, queries, onFound, run);
  }

  /** Makes all changes durable. */
  async flush(): Promise<void> {
    const fresh = this.#fresh;
    const added: Run[] = [];
    for (const [note, generation] of fresh.generations.entries())
      added.push(await this.#set.write(generation, fresh.marks, note));
    await this.#set.commit({
      added,
      progress: this.#progress,
      onSeen: () => added.length > 0 && fresh.clear(),
    });
    if (added.length === 0 || this.#merging.hasWaiting) this.#unmergedWrites += added.length;
    // A merge that fails here is tried again by the next `compact`, whose caller reports it.
    else this.compact(0).catch(() => {});
    if (this.#unmergedWrites > UNMERGED_WRITES_MAX) await this.#merging.run(async () => {});
  }

  /** Drops the marks of these owners, who get no more. After the next `compact` no file has them. */
  async erase(owners: readonly number[]): Promise<void> {
    if (this.#fresh.marks.length > 0) await this.flush();
    for (const owner of owners) this.#erasedOwners.add(owner);
    await this.#dropEach(this.#set.runs, (run, owned) =>
      this.#erasedOwners.has(owned.owner) ? run.erase(owned) : 0,
    );
  }

  /** Drops the marks in the generations that have ended, but for those that are needed. */
  async expire(nowMs: number, isNeeded: (owned: Owned) => boolean): Promise<void> {
    if (this.#fresh.generations.some((generation) => generation <= nowMs)) await this.flush();
    const ended = this.#set.runs.filter(({ info }) => info.generation <= nowMs);
    await this.#dropEach(ended, (run, owned) =>
      run.isDropped(owned.owner) || isNeeded(owned) ? 0 : run.drop(owned),
    );
  }

  /** Deletes and merges runs until none is due. Generations up to `endedMs` have ended. */
  compact(endedMs: number): Promise<void> {
    const set = this.#set;
    return this.#merging.run(async () => {
      while (!this.#isClosed) {
        this.#unmergedWrites = 0;
        const dead = set.runs.filter(({ liveMarks }) => liveMarks === 0);
        if (dead.length > 0 || set.hasStrays) await set.commit({ removed: dead });
        await set.fitFilters();
        const room = await set.measureRoom();
        // More may have been dropped meanwhile.
        if (set.runs.some(({ liveMarks }) => liveMarks === 0)) continue;
        const inputs = planMerge(set.runs, endedMs, room);
        if (inputs === undefined) return;
        await this.#merge(inputs);
      }
    });
  }

  /** Each reads the flat marks of a few pages. Nothing may change the store meanwhile. */
  *scans(): Generator<() => Promise<Int32Array>> {
    for (const run of this.#set.runs)
      for (let page = 0; page < run.info.recordPages; page += PAGES_PER_SCAN)
        yield () => this.#scan(run, page);
  }

  /** Reads all runs, and so checks their checksums. */
  check(signal?: AbortSignal): Promise<void> {
    return this.#set.read(async (runs) => {
      for (const { info } of runs) {
        signal?.throwIfAborted();
        await this.#set.tasks.do(info.marks, 'check', info);
      }
    });
  }

  /** Puts a copy, as of the last flush, into a directory, and names its files. */
  copyTo(directory: string): Promise<string[]> {
    return this.#set.copyTo(directory);
  }

  /** The marks since the last flush are lost. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#set.close();
    await this.#merging.run(async () => {});
  }

  /** Goes on from `next`, and moves it. False if the fresh marks are full before the end. */
  *#addWhileRoom(groups: readonly NewIds[], next: { group: number; position: number }): Sliced<boolean> {
    let sincePause = 0;
    for (; next.group < groups.length; next.group++, next.position = 0) {
      const group = groups[next.group] as NewIds;
      while (next.position < countIds(group)) {
        const count = Math.min(countIds(group) - next.position, this.#fresh.room, ITEMS_PER_STEP);
        if (count === 0) return false;
        this.#fresh.add(group, next.position, next.position + count);
        this.#count(ownerOf(group.namespaceId, group.isTimed), count);
        next.position += count;
        sincePause += count;
        if (sincePause < ITEMS_PER_STEP) continue;
        sincePause = 0;
        yield;
      }
    }
    return true;
  }

  /** `drop` is given each owner of each run, and returns how many marks it has dropped. */
  #dropEach(runs: readonly Run[], drop: (run: Run, owned: Owned) => number): Promise<void> {
    return inSlices(this.#host.clock, this.#dropInSteps(runs, drop));
  }

  *#dropInSteps(runs: readonly Run[], drop: (run: Run, owned: Owned) => number): Sliced {
    let seen = 0;
    for (const run of runs) {
      for (const owned of run.owners()) {
        // A merge may have replaced the run during a pause.
        if (!this.#set.runs.includes(run)) break;
        this.#count(owned.owner, -drop(run, owned));
        if (++seen % ITEMS_PER_STEP === 0) yield;
      }
    }
  }

  /** Marks that expire meanwhile come back, until the next `expire`. */
  async #merge(inputs: readonly Run[]): Promise<void> {
    const merged = await this.#set.merge(inputs);
    const onSeen = (): void => {
      for (const owned of merged.owners()) if (this.#erasedOwners.has(owned.owner)) merged.erase(owned);
      this.#countRun(merged, 1);
      for (const input of inputs) this.#countRun(input, -1);
    };
    await this.#set.commit({ added: [merged], removed: inputs, onSeen });
  }

  async #scan(run: Run, firstPage: number): Promise<Int32Array> {
    const { info } = run;
    const end = Math.min(firstPage + PAGES_PER_SCAN, info.recordPages);
    const marks = await this.#set.tasks.do(info.marks, 'readMarks', info, firstPage, end);
    return marks.filter(
      (_, at) => !run.isDropped(ownerOfKind(marks[at - (at % MARK_WORDS) + KIND_AT] as number)),
    );
  }

  #countRun(run: Run, sign: 1 | -1): void {
    for (const { owner, count } of run.owners()) if (!run.isDropped(owner)) this.#count(owner, sign * count);
  }

  #count(owner: number, more: number): void {
    const count = (this.#counts.get(owner) ?? 0) + more;
    if (count > 0) this.#counts.set(owner, count);
    else this.#counts.delete(owner);
  }
}
