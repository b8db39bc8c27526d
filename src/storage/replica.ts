import { join } from 'node:path';
import { type BackupSource, backUpWithoutParts } from './backup/backup.js';
import type { Environment, StoreWith } from './interfaces.js';
import { SCRATCH_DIRECTORY } from './parts/part.js';
import { decodeEntry } from './state/entry-codec.js';
import type { State } from './state/state.js';
import { isSystemNamespace } from './state/system-namespaces.js';

type ReplicatedStore = BackupSource & StoreWith<'room' | 'maintenance'>;

/** The store as one copy of a cluster's log. A node needs nothing else of it to follow or to lead. */
export class Replica {
  readonly env: Environment;
  /** Applies the leader's next entry. */
  readonly follow: (index: number, entry: Buffer) => Promise<unknown>;
  readonly #store: ReplicatedStore;

  constructor(store: ReplicatedStore, follow: Replica['follow']) {
    this.env = store.env;
    this.follow = follow;
    this.#store = store;
  }

  get applied(): State {
    return this.#store.metastore.applied;
  }

  /**
   * Commits an entry that a follower has sent to this leader. A follower decides nothing, so it may only add rows to the
   * system tables. Returns why the entry was refused, or '' if it was committed.
   */
  async commitRelayed(bytes: Buffer): Promise<string> {
    const { env, metastore, room } = this.#store;
    const entry = decodeEntry(bytes);
    if (entry.kind === 'note') {
      await metastore.commit(entry);
      return '';
    }
    if (entry.kind !== 'rows' || !entry.blocks.every(({ namespaceId }) => isSystemNamespace(namespaceId)))
      return `Only the leader may log an entry of the kind "${entry.kind}"`;
    await room.measure();
    if (metastore.headBytes >= 2 * env.settings.headBytesMax) return 'The head is not being flushed';
    await metastore.commitRows(entry, []);
    return '';
  }

  /** Backs up all but the parts into a scratch directory, which is removed once `use` has ended. */
  withBackup<T>(use: (directory: string) => Promise<T>): Promise<T> {
    const { host, root } = this.env;
    return this.#store.maintenance.inTurn('cluster', async () => {
      const directory = join(root, SCRATCH_DIRECTORY, host.random.bytes(12).toString('hex'));
      try {
        await host.disk.makeDirectory(directory);
        await backUpWithoutParts(this.#store, directory);
        return await use(directory);
      } finally {
        await host.disk.remove(directory);
      }
    });
  }
}
