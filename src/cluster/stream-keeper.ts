import { Job } from '../jobs/job.js';
import type { JetStream } from '../log/jet-stream.js';
import { findStart } from '../log/stream-reader.js';
import type { Term } from '../log/term.js';
import type { Store } from '../store/store.js';
import { latestOf, listBackups, type NewBackup, saveBackup } from './bucket-backups.js';
import type { Member } from './role.js';

/** A leader that soon loses the lead should not have uploaded everything. */
const FIRST_BACKUP_MS_MAX = 30_000;
/** A stream that has grown by this much is backed up before its time. */
const STREAM_GROWTH_BYTES = 512 * 1024 * 1024;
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
      if (this.#term.bytes - this.#termBytesBackedUp > STREAM_GROWTH_BYTES) job.schedule(0);
    });
  }

  /** It stays quiet from the call on, so the store's closing may cut its run short. */
  async close(): Promise<void> {
    this.#stopWatching();
    await this.#job?.close();
  }

  async #backUpAndTrim(store: Store): Promise<void> {
    const { stream, objects } = this.#member;
    const { signal } = store.workshop;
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
    // Only to the backup before, so that a follower which is a little behind need not start anew.
    const firstIndex = await trimStream(stream, earlierIndex);
    if (firstIndex !== undefined) this.#forgottenThrough = Math.min(firstIndex, backup.firstLogIndex) - 1;
  }
}
