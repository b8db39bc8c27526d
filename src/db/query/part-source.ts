import { setMaxListeners } from 'node:events';
import type { Engine } from '../../base/engine/engine.js';
import { EngineError } from '../../base/engine/engine-error.js';
import type { ObjectAccess } from '../../storage/bucket/object-store.js';
import { checkParts, requireSound } from '../../storage/parts/damage.js';
import type { FooterGuard } from '../../storage/parts/footer-guard.js';
import type { Section } from '../../storage/parts/part.js';
import type { Hold } from '../../storage/parts/part-files.js';
import { fileName, objectsTable, type PartsTable } from '../../storage/parts/scan-sql.js';
import type { State } from '../../storage/state/state.js';
import type { Workshop } from '../../storage/workshop.js';
import type { ActiveQuery } from './active-query.js';
import { Unready } from './unready.js';

/** A ClickHouse server that reads the bucket by itself. */
export interface Remote {
  readonly engine: Engine;
  /** A name in its `remote_servers`. */
  readonly cluster: string | undefined;
}

/** How one query reads its parts. */
export interface Reading {
  /** Absent for files in the data directory. */
  readonly table?: PartsTable;
  /** Absent for the embedded engine. */
  readonly remote?: Engine;
}

/**
 * One query's parts, if they are in a bucket. They are fetched into the cache between two of its turns, so an outage holds up no
 * query of local parts. A remote engine reads the objects themselves, and so does a query that the cache has no room for.
 */
export class PartSource {
  readonly #workshop: Workshop;
  readonly #query: ActiveQuery;
  readonly #footers: FooterGuard;
  /** The keys of the objects whose footers this query has checked. */
  readonly #checked = new Set<string>();
  #isDirect = false;
  #hold: Hold | undefined;
  #access: ObjectAccess | undefined;

  constructor(workshop: Workshop, footers: FooterGuard, query: ActiveQuery) {
    this.#footers = footers;
    this.#workshop = workshop;
    this.#query = query;
  }

  /** Throws Unready, unless the engine can read the sections now. */
  require(state: State, sections: readonly Section[], remote: Remote | undefined): Reading {
    const { bucket } = this.#workshop;
    if (bucket === undefined || sections.length === 0) return {};
    const { signal } = this.#query;
    setMaxListeners(0, signal);
    const files = new Set(sections.map(({ file }) => file));
    this.#isDirect = remote !== undefined || !bucket.cache.fits(files);
    if (this.#isDirect) {
      const unchecked = sections.filter(({ file }) => !this.#checked.has(file.key));
      if (this.#access !== undefined && unchecked.length === 0)
        return { table: objectsTable(this.#access, remote?.cluster), remote: remote?.engine };
      throw this.#waitingFor(async () => {
        this.#access ??= await bucket.objects.access(signal);
        await this.#footers.require(state, unchecked, 'bucket', signal);
        for (const { file } of unchecked) this.#checked.add(file.key);
      });
    }
    const hold = bucket.hold(files);
    this.release();
    this.#hold = hold;
    if (hold.isReady) return {};
    throw this.#waitingFor(async () => {
      const lost = await hold.fetch(signal);
      const suspects = [...files].filter(({ key }) => lost.has(key));
      requireSound(state, sections, await checkParts(this.#workshop, state, suspects, 'read'));
    });
  }

  /** After `require`, which has done the same for objects that the engine reads by itself. */
  async checkFooters(state: State, sections: readonly Section[]): Promise<void> {
    if (this.#isDirect || sections.length === 0) return;
    const { signal, trace } = this.#query;
    await trace.steps.during('disk', () => this.#footers.require(state, sections, 'disk', signal));
  }

  /** Fails as `damaged` if that is why the engine could not read the sections. */
  async requireUndamaged(state: State, sections: readonly Section[], error: EngineError): Promise<void> {
    const files = sections.map(({ file }) => file);
    requireSound(state, sections, await checkParts(this.#workshop, state, files, 'quick'));
    if (!this.#isDirect) return;
    // Of an object, that has checked only the size. The engine names the one that it stumbled on.
    const named = new Set(error.message.match(/(?<=in file\/uri \S*)[^/\s]+\.parquet/g));
    const suspects = files.filter(({ key }) => named.has(fileName(key)));
    requireSound(state, sections, await checkParts(this.#workshop, state, suspects, 'whole'));
  }

  /** The engine may quote its statement, and a failure goes to the log. */
  withoutSecrets(error: EngineError): EngineError {
    const secrets = [this.#access?.secretAccessKey, this.#access?.sessionToken].filter((each) => each);
    if (secrets.length === 0) return error;
    return new EngineError(
      secrets.reduce((text: string, secret) => text.replaceAll(secret as string, '[HIDDEN]'), error.message),
    );
  }

  release(): void {
    this.#hold?.release();
  }

  #waitingFor(work: () => Promise<void>): Unready {
    return new Unready(() => {
      this.#query.trace.steps.enter('bucket');
      return work();
    });
  }
}
