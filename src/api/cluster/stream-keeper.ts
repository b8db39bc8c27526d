import { Job } from '../../base/jobs/job.js';
import type { Extent, JetStream } from '../../storage/log/jet-stream.js';
import { findStart } from '../../storage/log/stream-reader.js';
import type { Term } from '../../storage/log/term.js';
import type { Store } from '../../storage/store.js';
import { latestOf, listBackups, type NewBackup, saveBackup } from './bucket-backups.js';
import type { Member } from './role.js';

/** A leader that soon loses the lead should not have uploaded everything. */
const FIRST_BACKUP_MS_MAX = 30_000;
/** A stream that has grown by this much is backed up before its time. */
const STREAM_GROWTH_BYTES = 512 * 1024 * 1024;
/** So is one that has grown by this share of its size, since a trim leaves up to twice as much in it. */
const STREAM_GROWTH_SHARE = 1 / 4;
/** Writes during a slow backup can leave it fuller than that. Past this share it is trimmed again, without waiting for growth. */
const STREAM_FULL_SHARE = 1 / 2;
const WATCH_MS = 1000;

/** Lets the stream start with the group of the entry after a backup. Gives the first index that it then has, if it is trimmed. */
export async function trimStream(stream: JetStream, backedUpIndex: number): Promise<number | undefined> {
  const extent = await stream.extent();
  const start = extent && (await findStart(stream, extent, backedUpIndex + 1));
  if (start !== undefined) await stream.purgeBefore(start.seq);
  return start?.index;
}

/** The leader's job of backing up to the bucket, and trimming the stream behind that. */
export class StreamKeeper {
  readonly #member: Member;
  readonly #term: Term;
  #job: Job | undefined;
  #stopWatching = (): void => {};
  #backup: NewBackup | undefined;
  #termBytesBackedUp = 0;
  #forgottenThrough = 0;
  #growthBytesMax = STREAM_GROWTH_BYTES;
  /** Where the stream started when it was last found to have every entry after the backup. */
  #checkedFirstSeq: number | undefined;
  #isLackingEntries = false;
  #isInspecting = false;

  constructor(member: Member, term: Term) {
    this.#member = member;
    this.#term = term;
  }

  get backedUpIndex(): number {
    return this.#backup?.index ?? 0;
  }

  get forgottenThrough(): number {
    return this.#forgottenThrough;
  }

  start(store: Store): void {
    const { host, settings } = store.workshop;
    const job = new Job('backup to the bucket', store.workshop, () =>
      this.#backUpAndTrim(store).then(() => settings.clusterBackupIntervalMs),
    );
    this.#job = job;
    job.schedule(Math.min(settings.clusterBackupIntervalMs, FIRST_BACKUP_MS_MAX));
    this.#stopWatching = host.clock.every(WATCH_MS, () => {
      if (this.#term.bytes - this.#termBytesBackedUp > this.#growthBytesMax) job.schedule(0);
      if (this.#isInspecting || this.#isLackingEntries) return;
      // An outage is waited out.
      this.#inspectStream().then(
        () => this.#isLackingEntries && job.schedule(0),
        () => {},
      );
    });
  }

  /** If NATS has lost messages from the stream's start or middle, this puts their entries into the bucket. */
  async mendStream(): Promise<void> {
    await this.#inspectStream();
    if (this.#isLackingEntries) await this.#job?.run();
  }

  /** It stays quiet from the call on, so the store's closing may cut its run short. */
  async close(): Promise<void> {
    this.#stopWatching();
    await this.#job?.close();
  }

  async #inspectStream(): Promise<void> {
    this.#isInspecting = true;
    try {
      const extent = await this.#member.stream.extent();
      if (extent === undefined) return;
      this.#growthBytesMax = Math.min(STREAM_GROWTH_BYTES, STREAM_GROWTH_SHARE * extent.bytesMax);
      if (extent.bytes > STREAM_FULL_SHARE * extent.bytesMax) this.#job?.schedule(0);
      const hasHole = extent.messages > 0 && extent.messages < extent.lastSeq - extent.firstSeq + 1;
      if (!hasHole && (await this.#startsByBackup(extent))) return;
      this.#isLackingEntries = true;
      this.#member.logger.warn(
        {},
        'NATS has lost messages of the stream, so this node backs up its own copy',
      );
    } finally {
      this.#isInspecting = false;
    }
  }

  /** Whether the stream has the entry that follows the latest backup. An empty one is the term's to find. */
  async #startsByBackup(extent: Extent): Promise<boolean> {
    const { stream, objects, signal } = this.#member;
    if (extent.messages === 0 || extent.firstSeq === this.#checkedFirstSeq) return true;
    const backedUpIndex = latestOf(await listBackups(objects, signal))?.index ?? 0;
    if ((await findStart(stream, extent, backedUpIndex + 1)) === undefined) return false;
    this.#checkedFirstSeq = extent.firstSeq;
    return true;
  }

  async #backUpAndTrim(store: Store): Promise<void> {
    const { stream, objects } = this.#member;
    const { signal } = store.workshop;
    const isMending = this.#isLackingEntries;
    const before = await listBackups(objects, signal);
    // What a later leader has written is not in that list.
    await this.#term.confirm();
    const earlierIndex = latestOf(before)?.index ?? 0;
    // That rests on clocks, and this does not.
    if (earlierIndex > store.applied.appliedIndex) throw this.#term.end('the bucket has a later backup');
    this.#termBytesBackedUp = this.#term.bytes;
    const backup =
      this.#backup?.index === store.applied.appliedIndex
        ? this.#backup
        : await store.upkeep.inTurn('cluster', (workshop) =>
            saveBackup(workshop, objects, this.#term.id, this.#backup),
          );
    this.#backup = backup;
    await objects.remove(
      before.filter((key) => !backup.keys.has(key)),
      signal,
    );
    // Only to the backup before, so that a follower which is a little behind need not start anew. A hole must go, though.
    const firstIndex = await trimStream(stream, isMending ? backup.index : earlierIndex);
    if (isMending) this.#isLackingEntries = false;
    if (firstIndex !== undefined) this.#forgottenThrough = Math.min(firstIndex, backup.firstLogIndex) - 1;
  }
}
