import { closedError, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import type { RunInSlices } from '../../base/jobs/slices.js';
import { SteadyClock } from '../../base/jobs/steady-clock.js';
import type { Log } from '../log/log.js';
import type { MarksStats } from '../results.js';
import type { MarksProgress } from '../state/checkpoint.js';
import { decodeEntry } from '../state/entry-codec.js';
import { deriveMarks, type NewMarks } from './entry-marks.js';
import { BEFORE_ALL_EXPIRIES, neededMarks, type StoreView } from './mark-lifetime.js';
import { countMarks, MarkStore, type MarksPlace } from './mark-store.js';
import type { ByteString } from './ordered-store.js';
import type { IdQuery, OnFoundId } from './runs/id-search.js';
import type { Fields, OnLive } from './ttl-hash.js';

/** While more marks than this wait to be stored, no ids are looked up, and so no more are logged. */
const QUEUED_MARKS_MAX = 512 * 1024;

/** What the marks need of their store. */
export interface MarkSources extends MarksPlace {
  readonly log: Log;
  view(): StoreView;
}

/** Opens the marks, and checks that they are neither behind the checkpoint nor ahead of the log. */
export async function openCheckedMarks(
  place: MarksPlace,
  { marksIndex }: MarksProgress,
  appliedIndex: number,
): Promise<MarkStore> {
  const store = await MarkStore.open(place, marksIndex === 0);
  const { cursor, reached } = store;
  if (cursor >= marksIndex && reached <= appliedIndex) return store;
  await store.close();
  const expected = `between ${marksIndex} and ${appliedIndex}`;
  throw new TallyhouseError(
    'damaged',
    `The marks are damaged: they end at entry ${cursor < marksIndex ? cursor : reached}, not ${expected}.`,
  );
}

/**
 * Keeps the marks in step with the log. They are written after their entry is synced, so an id never outlives
 * its row. After any failure they are opened anew and caught up from the log, just as after a restart.
 */
export class DedupIndex {
  /** The clock that decides whether a mark has expired. */
  readonly clock: SteadyClock;
  readonly #sources: MarkSources;
  readonly #turn = new Semaphore(1);
  #store: MarkStore | undefined;
  /** The marks of the applied entries that the store does not have yet. */
  readonly #queue: (readonly NewMarks[])[] = [];
  #queuedMarks = 0;
  /** The last entry with marks before those in the queue. Reading marks from the log costs far more than queueing them. */
  #queuedAfter: number;
  #appliedIndex: number;
  #lastMarkedIndex: number;
  #durable: MarksProgress;
  #isClosed = false;

  constructor(
    sources: MarkSources,
    durable: MarksProgress,
    replayed: { readonly appliedIndex: number; readonly lastMarkedIndex: number },
  ) {
    this.clock = new SteadyClock(sources.host.clock, durable.believedAt);
    this.#sources = sources;
    this.#appliedIndex = replayed.appliedIndex;
    this.#lastMarkedIndex = Math.max(replayed.lastMarkedIndex, durable.marksIndex);
    this.#queuedAfter = this.#lastMarkedIndex;
    this.#durable = { ...durable, upgradedAt: durable.upgradedAt ?? replayed.appliedIndex };
  }

  get durable(): MarksProgress {
    return { ...this.#durable, believedAt: this.clock.now() };
  }

  /** The size of the runs that count. Undefined while the marks are not open. */
  get runBytes(): number | undefined {
    return this.#store?.runBytes;
  }

  /** Takes each entry as it is applied. */
  note(index: number, marks: readonly NewMarks[]): void {
    this.#appliedIndex = index;
    if (marks.length === 0) return;
    this.#lastMarkedIndex = index;
    this.#queue.push(marks);
    for (const group of marks) this.#queuedMarks += countMarks(group);
  }

  /** Resolves once `lookUp` finds the marks of every entry that was applied before the call. */
  catchUp(): Promise<void> {
    return this.#change(async () => {});
  }

  /** It finds the marks of all entries before the last `catchUp`, or fails. */
  async findIds<Query extends IdQuery>(
    queries: readonly Query[],
    onFound: OnFoundId<Query>,
    run: RunInSlices,
  ): Promise<void> {
    if (this.#queuedMarks > QUEUED_MARKS_MAX) await this.catchUp();
    await this.#read((store) => store.findIds(queries, onFound, run));
  }

  /** The same for all other marks. */
  async lookUp(groups: readonly Fields[], nowMs: number, onLive: OnLive): Promise<void> {
    await this.#read((store) => store.lookUp(groups, nowMs, onLive));
  }

  /** The groups without the marks that are live at that time. */
  async findMissing(groups: readonly NewMarks[], nowMs: number): Promise<readonly NewMarks[]> {
    return (await this.#read((store) => store.findMissing(groups, nowMs))) ?? groups;
  }

  /** False if the key, which is not one of ids, surely has no marks. */
  mayHave(key: ByteString): boolean {
    return this.#store?.has(key) ?? true;
  }

  /** Makes the marks durable, if they are not yet so through `index`. */
  async persist(index: number): Promise<void> {
    if (this.#lastMarkedIndex === this.#durable.marksIndex) {
      this.#durable = { ...this.#durable, marksThrough: this.#appliedIndex };
    }
    if (this.#durable.marksThrough >= index) return;
    await this.#change((store, through) => this.#flush(store, through));
  }

  /** Durably adds marks that were made from stored rows, a page at a time. */
  async addMissing(pages: AsyncIterable<readonly NewMarks[]>): Promise<void> {
    const usedStores = new Set<MarkStore>();
    for await (const page of pages) {
      await this.#change(async (store) => {
        usedStores.add(store);
        await store.add(await store.findMissing(page, BEFORE_ALL_EXPIRIES));
      });
    }
    if (usedStores.size === 0) return;
    await this.#change((store, through) => {
      usedStores.add(store);
      return this.#flush(store, through);
    });
    // The marks were reopened meanwhile, which may have lost earlier pages, and the log does not have those.
    if (usedStores.size > 1)
      throw new TallyhouseError('unavailable', 'The marks failed while ids were added.');
  }

  /** The marks have the ids of the stored rows, for every meter made up to this index. */
  noteLearnt(learntThrough: number): void {
    this.#durable = { ...this.#durable, learntThrough };
  }

  async reclaim(): Promise<void> {
    const nowMs = this.clock.earliest();
    await this.#change((store) => store.expire(nowMs, neededMarks(this.#sources.view(), nowMs)));
    await this.#store?.compact(nowMs);
  }

  /** Takes the marks of these namespaces off the disk. The log must no longer have their entries. */
  async forget(namespaceIds: readonly number[]): Promise<void> {
    const erasing = await this.#change((store) => store.erase(namespaceIds).then(() => store));
    await erasing?.compact(this.clock.earliest());
    // Marks that are opened anew may have them again.
    if (erasing !== this.#store)
      throw new TallyhouseError('unavailable', 'The marks failed while some were erased.');
  }

  /** By namespace id, about how many marks take space. */
  counts(): Map<number, number> {
    return this.#store?.counts() ?? new Map();
  }

  /** Puts a copy that is at least as far as `durable` into an empty directory, and names its files. */
  async copyTo(directory: string): Promise<string[]> {
    return (await this.#current())?.copyTo(directory) ?? [];
  }

  /** Reads every mark, and so checks its checksum. */
  async check(signal: AbortSignal): Promise<void> {
    await (await this.#current())?.check(signal);
  }

  async stats(): Promise<MarksStats> {
    return (await this.#store?.stats()) ?? { bytes: 0, iteratorSkips: 0 };
  }

  close(): Promise<void> {
    return this.#turn.run(async () => {
      this.#isClosed = true;
      await this.#discard();
    });
  }

  async #flush(store: MarkStore, marksThrough: number): Promise<void> {
    await store.flush();
    this.#durable = { ...this.#durable, marksIndex: store.cursor, marksThrough };
  }

  async #read<T>(work: (store: MarkStore) => Promise<T>): Promise<T | undefined> {
    while (this.#store === undefined && this.#lastMarkedIndex > 0) await this.catchUp();
    return this.#store && work(this.#store);
  }

  #current(): Promise<MarkStore | undefined> {
    return this.#change(async (store) => store);
  }

  /** Runs `work` once the marks hold every entry through an index, unless there never were any. */
  #change<T>(work: (store: MarkStore, through: number) => Promise<T>): Promise<T | undefined> {
    return this.#turn.run(async () => {
      if (this.#isClosed) throw closedError();
      if (this.#lastMarkedIndex === 0) return undefined;
      try {
        this.#store ??= await this.#reopen();
        const queue = this.#takeQueue();
        const through = this.#appliedIndex;
        if (queue.length > 0) await this.#store.add(queue.flat(), this.#lastMarkedIndex);
        return await work(this.#store, through);
      } catch (error) {
        // Drop the queue, or it would grow for as long as the marks fail. Reopening reads the same marks from the log.
        this.#takeQueue();
        await this.#discard();
        throw error;
      }
    });
  }

  #takeQueue(): (readonly NewMarks[])[] {
    this.#queuedAfter = this.#lastMarkedIndex;
    this.#queuedMarks = 0;
    return this.#queue.splice(0);
  }

  async #reopen(): Promise<MarkStore> {
    const store = await openCheckedMarks(this.#sources, this.#durable, this.#appliedIndex);
    try {
      await store.upgrade();
      const first = Math.max(store.cursor, this.#durable.marksThrough) + 1;
      for await (const [index, bytes] of this.#sources.log.read(first, this.#queuedAfter)) {
        const marks = deriveMarks(decodeEntry(bytes), index);
        if (marks.length > 0) await store.add(marks, index);
      }
      // Each short command leaves a run, and ends before it is merged. `reclaim` reports a failure.
      store.compact(0).catch(() => {});
      return store;
    } catch (error) {
      await store.close().catch(() => {});
      throw error;
    }
  }

  /** The log has whatever a failure here may lose. */
  async #discard(): Promise<void> {
    const store = this.#store;
    this.#store = undefined;
    await store?.close().catch(() => {});
  }
}
