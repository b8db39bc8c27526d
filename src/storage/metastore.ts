import { hasType } from '../base/errors/tallyhouse-error.js';
import { inSlices } from '../base/jobs/slices.js';
import { Committer, type Folded } from './committer.js';
import { isLargeFlush, prepareFlush } from './compaction/large-flush.js';
import { buildEntry, type Decide } from './decision.js';
import { type NewMarks, slicedDeriveMarks } from './dedup/entry-marks.js';
import { measureHeadBytes } from './head.js';
import type { Audit, Metastore, Snapshot, StoreWith } from './interfaces.js';
import type { MaintenanceJobs, StoreCore } from './maintenance.js';
import { keysNamedBy } from './parts/collector.js';
import { editFits } from './state/apply.js';
import { auditBlocks } from './state/audit.js';
import type { Edit, Entry, FlushEntry, RowsEntry } from './state/entry.js';
import { encodeEntry } from './state/entry-codec.js';
import type { State } from './state/state.js';

const FLUSH_PREPARATIONS_MAX = 3;

interface CommittingStore extends StoreWith<'env' | 'parts' | 'room' | 'budget' | 'marks'> {
  readonly maintenance: Pick<MaintenanceJobs, 'noteEntry' | 'flushSoon' | 'scheduleCheckpoint'>;
}

/** Sends each change through the log, and tells the rest of the store of each entry as it is applied. */
export class LogMetastore implements Metastore {
  readonly #store: CommittingStore;
  readonly #core: StoreCore;
  readonly #committer: Committer;
  readonly #roomListeners = new Set<() => void>();

  constructor(store: CommittingStore, core: StoreCore, state: State) {
    this.#store = store;
    this.#core = core;
    this.#committer = new Committer(core.log, state, core.head, store.env.instruments, (...applied) =>
      this.#noteEntry(...applied),
    );
  }

  get decided(): State {
    return this.#committer.decided;
  }

  get applied(): State {
    return this.#committer.applied;
  }

  get isFollower(): boolean {
    return this.#core.replication?.role === 'follower';
  }

  get headBytes(): number {
    return this.#committer.headBytes;
  }

  requireWritable(): void {
    this.#store.env.signal.throwIfAborted();
    const failure = this.#committer.failure ?? this.#core.bucket?.refusal;
    if (failure !== undefined) throw failure;
  }

  commit(entry: Exclude<Entry, RowsEntry>): Promise<State> {
    return this.#submit(entry, []);
  }

  administer(tokenId: string, decide: Decide): Promise<State> {
    return this.#store.room.withReserve(async () => {
      this.requireWritable();
      const time = this.#store.env.host.clock.now();
      const decision = decide(this.decided, time);
      if (decision === undefined) return this.#committer.settled();
      return this.commit(buildEntry(decision, tokenId, time));
    });
  }

  async commitRows(entry: RowsEntry, marks: readonly NewMarks[], folded?: Folded): Promise<void> {
    const { room, env } = this.#store;
    const bytes = measureHeadBytes(entry);
    const mergeBytes = Math.min(env.settings.partBytesMax, this.decided.catalog.bytes);
    try {
      room.take(bytes, { headBytes: this.headBytes + bytes, mergeBytes, hasMarks: marks.length > 0 });
      await this.#submit(entry, marks, folded);
    } catch (error) {
      if (hasType(error, 'disk-full')) {
        room.invalidate();
        // Rows take less room in parts than in the log.
        this.#store.maintenance.flushSoon();
      }
      throw error;
    }
  }

  pin(): Snapshot {
    this.#store.env.signal.throwIfAborted();
    const state = this.#committer.applied;
    return {
      state,
      head: this.#core.head.viewAt(state.appliedIndex),
      release: this.#core.collector.pin(state.appliedIndex),
    };
  }

  onRoom(listener: () => void): void {
    this.#roomListeners.add(listener);
  }

  async commitEdit(edit: Edit, audit?: Audit): Promise<boolean> {
    // A follower may find damage, which the leader's scrub will record.
    if (this.isFollower) return false;
    try {
      const marks =
        edit.kind === 'void' ? await inSlices(this.#store.env.host.clock, slicedDeriveMarks(edit, 0)) : [];
      return await this.#store.room.withReserve(async () => {
        if (audit === undefined && isLargeFlush(edit) && (await this.#commitPrepared(edit))) return true;
        const fits = editFits(this.decided, edit);
        const blocks = fits && audit ? auditBlocks(audit.tokenId, audit.acts, edit.time) : undefined;
        // Marks follow from an entry whether or not it fits, and a stale void must release no id.
        if (edit.kind === 'void' && !fits) await this.commit({ ...edit, releasedIds: undefined });
        else await this.#submit({ ...edit, blocks }, marks);
        return fits;
      });
    } catch (error) {
      // After a failed sync the edit may yet turn up in the log, and would need its parts.
      const parts = this.#core.log.failure === undefined && 'parts' in edit ? edit.parts : [];
      this.#noteParts(
        parts.map((part) => part.key),
        this.#committer.applied,
      );
      this.#store.maintenance.scheduleCheckpoint();
      throw error;
    }
  }

  /** Applies an entry that the leader has committed. It must be the next one. */
  follow(index: number, entry: Buffer): Promise<State> {
    return this.#committer.follow(index, entry);
  }

  /** Wakes the writes that wait for room, so that they see that the store is closing. */
  wakeWaiters(): void {
    for (const listener of this.#roomListeners) listener();
  }

  /** Takes no more entries, and waits for those on their way to the log. */
  close(): Promise<void> {
    return this.#committer.close();
  }

  #noteEntry(entry: Entry, state: State, marks: readonly NewMarks[]): void {
    this.#store.marks.note(state.appliedIndex, marks);
    if (entry.kind !== 'rows') this.#noteParts(keysNamedBy(entry), state);
    this.#store.budget.noteEntry(entry);
    this.#store.maintenance.noteEntry(entry, marks.length > 0);
    // Deferred, since a listener may commit, and the committer is in the middle of applying a group.
    if ('parts' in entry) for (const listener of this.#roomListeners) queueMicrotask(listener);
  }

  /** Retires what an edit has replaced, or, if it was stale or lost, what it failed to add. */
  #noteParts(keys: readonly string[], state: State): void {
    this.#core.collector.retireUnlisted(keys, state);
    this.#core.bucket?.noteChanged(keys, state);
    this.#store.parts.files.noteNamed(keys);
  }

  #submit(entry: Entry, marks: readonly NewMarks[], folded?: Folded): Promise<State> {
    const { replication } = this.#core;
    if (replication?.role !== 'follower') return this.#committer.commit(entry, marks, folded);
    return replication.relay(encodeEntry(entry)).then(() => this.applied);
  }

  /** Commits a large flush. False if other edits overtook each preparation, and the caller must commit it in one tick. */
  async #commitPrepared(edit: FlushEntry): Promise<boolean> {
    for (let left = FLUSH_PREPARATIONS_MAX; left > 0; left--) {
      const prepared = await inSlices(this.#store.env.host.clock, prepareFlush(edit, this.decided.catalog));
      const stateAfter = prepared.foldInto(this.decided);
      if (stateAfter === undefined) continue;
      await this.#submit(prepared.entry, [], { bytes: prepared.bytes, stateAfter });
      return true;
    }
    return false;
  }
}
