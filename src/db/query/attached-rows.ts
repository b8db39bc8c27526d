/**
 * One query's rows from attached tables. They are fetched into scratch files between two of its turns, so the engine
 * never meets a credential or waits for another server. The second turn keeps the snapshot and the time of the first,
 * or a backfill in between would have rows counted twice.
 */

import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, shown } from '../../base/errors/wording.js';
import { timeText } from '../../base/model/time.js';
import type { OldRead } from '../../features/attach/upstream/old-read.js';
import { OldServerError } from '../../features/attach/upstream/old-request.js';
import type { OldServers } from '../../features/attach/upstream/old-servers.js';
import { fetchSql } from '../../features/attach/upstream/old-sql.js';
import { requireSpareRoom } from '../../features/attach/upstream/spare-room.js';
import { SCRATCH_DIRECTORY } from '../../storage/parts/part.js';
import type { Store } from '../../storage/store.js';
import type { Snapshot } from '../../storage/workshop.js';
import { ticketOf } from '../access/actor.js';
import type { ActiveQuery } from './active-query.js';
import type { Scan } from './planner.js';
import type { Fetched } from './scan-select.js';
import { narrowReadsOf } from './scan-select.js';
import { Unready } from './unready.js';

/** The disk is looked at after each so many bytes. */
const UNCHECKED_BYTES_MAX = 16 * 1024 * 1024;

const keyOf = (read: OldRead): string => `${read.attachment.id} ${fetchSql(read)}`;

export class AttachedRows {
  readonly #store: Store;
  readonly #servers: OldServers;
  readonly #query: ActiveQuery;
  readonly #files = new Map<string, { readonly path: string; bytes: number }>();
  #bytes = 0;
  #nowMs = 0;
  #snapshot: Snapshot | undefined;

  constructor(store: Store, servers: OldServers, query: ActiveQuery) {
    this.#store = store;
    this.#servers = servers;
    this.#query = query;
  }

  /** A fresh one each time, until the query has had to wait for another server. */
  async withSnapshot(work: (snapshot: Snapshot) => Promise<void>): Promise<void> {
    const snapshot = this.#snapshot ?? this.#store.pin();
    try {
      await work(snapshot);
    } catch (error) {
      if (error instanceof Unready) this.#snapshot = snapshot;
      throw error;
    } finally {
      if (snapshot !== this.#snapshot) snapshot.release();
    }
  }

  now(): number {
    if (this.#files.size === 0 && this.#snapshot === undefined)
      this.#nowMs = this.#store.workshop.host.clock.now();
    return this.#nowMs;
  }

  require(scans: readonly Scan[]): void {
    const missing = scans.flatMap(narrowReadsOf).filter((read) => !this.#files.has(keyOf(read)));
    if (missing.length > 0) throw new Unready(() => this.#fetchAll(missing));
  }

  of(scan: Scan): Fetched[] {
    return narrowReadsOf(scan).map((read) => ({ ...(this.#files.get(keyOf(read)) as Fetched), read }));
  }

  /** The files go first, since a purge waits only for the snapshot. What stays behind goes at the next start. */
  async release(): Promise<void> {
    const { host, root } = this.#store.workshop;
    for (const { path } of this.#files.values()) await host.disk.remove(join(root, path)).catch(() => {});
    this.#snapshot?.release();
  }

  async #fetchAll(reads: readonly OldRead[]): Promise<void> {
    this.#query.trace.steps.enter('attached');
    for (const read of reads) {
      if (this.#files.has(keyOf(read))) continue;
      await this.#fetch(read).catch((error: unknown) => {
        throw error instanceof OldServerError ? this.#explained(read, error) : error;
      });
    }
  }

  async #fetch(read: OldRead): Promise<void> {
    const { workshop, applied } = this.#store;
    const { host, root, settings } = workshop;
    const { actor, signal } = this.#query;
    const fetched = {
      path: `${SCRATCH_DIRECTORY}/${host.random.bytes(12).toString('hex')}.fetched`,
      bytes: 0,
    };
    this.#files.set(keyOf(read), fetched);
    const file = await host.disk.open(join(root, fetched.path), 'create');
    try {
      for await (const piece of this.#servers.fetch(read, { ...ticketOf(actor, applied), signal })) {
        this.#bytes += piece.length;
        if (this.#bytes > settings.attachedBytesMax)
          throw new TallyhouseError(
            'too-large',
            `The query needs over ${byteSize(settings.attachedBytesMax)} from an attached table. Ask for less time, or fewer columns.`,
          );
        if (this.#bytes % UNCHECKED_BYTES_MAX < piece.length)
          await requireSpareRoom(workshop, UNCHECKED_BYTES_MAX);
        await file.write([piece], fetched.bytes);
        fetched.bytes += piece.length;
      }
    } finally {
      await file.close();
    }
  }

  /** Only an admin may know the server, and what it said: that can quote other tenants' values. */
  #explained({ attachment }: OldRead, error: OldServerError): TallyhouseError {
    const rows = `The rows before ${timeText(attachment.cutoverMs)} are in`;
    const forAdmin = new TallyhouseError(
      'unavailable',
      `${rows} the attached table ${shown(attachment.id)}. ${error.message}`,
    );
    if (this.#query.actor.admin) return forAdmin;
    const message = `${rows} an attached table, which cannot be read now. A query of later rows does not need it.`;
    return new TallyhouseError('unavailable', message, {}, forAdmin);
  }
}
