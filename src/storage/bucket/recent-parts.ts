import { Job } from '../../base/jobs/job.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import { type StoreWith, withSnapshot } from '../interfaces.js';
import type { Part } from '../parts/part.js';
import { withPinnedFiles } from '../parts/part-files.js';
import type { State } from '../state/state.js';
import type { BucketParts } from './bucket-parts.js';

const AGING_INTERVAL_MS = DAY_MS / 24;
const FETCHES_PER_STEP = 32;

/** Keeps a local copy of every part with rows of the last `localDays`, and fetches those that other nodes wrote. */
export class RecentParts {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #parts: BucketParts;
  readonly #kept = new Map<string, Part>();
  readonly #missing = new Set<string>();
  readonly #fetching: Job;
  readonly #aging: Job;

  constructor(store: StoreWith<'env' | 'metastore'>, parts: BucketParts) {
    this.#store = store;
    this.#parts = parts;
    this.#fetching = new Job('fetching of recent parts', store.env, () => this.#fetchSome());
    this.#aging = new Job('aging of recent parts', store.env, () => this.#age());
    this.#aging.schedule(AGING_INTERVAL_MS);
  }

  /** Looks at parts that have been added or removed. */
  review(keys: Iterable<string>, { catalog }: State): void {
    const { cache } = this.#parts;
    for (const key of keys) {
      const part = catalog.parts.get(key);
      if (part === undefined || !this.#isRecent(part)) {
        this.#letGo(key);
        continue;
      }
      this.#kept.set(key, part);
      cache.keep(key, part.file.bytes, true);
      if (!cache.has(key)) this.#missing.add(key);
    }
    if (this.#missing.size > 0) this.#fetching.schedule(0);
  }

  async close(): Promise<void> {
    await Promise.all([this.#fetching.close(), this.#aging.close()]);
  }

  #isRecent({ sections }: Part): boolean {
    const { host, settings } = this.#store.env;
    const firstDay = dayOf(host.clock.now()) + 1 - settings.localDays;
    return sections.some(({ timeMax }) => dayOf(timeMax) >= firstDay);
  }

  #letGo(key: string): void {
    this.#missing.delete(key);
    if (this.#kept.delete(key)) this.#parts.cache.keep(key, 0, false);
  }

  async #age(): Promise<number> {
    for (const [key, part] of this.#kept) if (!this.#isRecent(part)) this.#letGo(key);
    await this.#parts.cache.shrink();
    return AGING_INTERVAL_MS;
  }

  #fetchSome(): Promise<number | undefined> {
    return withSnapshot(this.#store.metastore, async ({ state }) => {
      const keys: string[] = [];
      for (const key of this.#missing) if (keys.push(key) === FETCHES_PER_STEP) break;
      const files = keys.flatMap((key) => state.catalog.parts.get(key)?.file ?? []);
      await withPinnedFiles(this.#parts, files, (pin) => pin.fetch(this.#store.env.signal));
      for (const key of keys) this.#missing.delete(key);
      return this.#missing.size > 0 ? 0 : undefined;
    });
  }
}
