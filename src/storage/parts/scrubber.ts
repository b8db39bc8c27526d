import { type StoreWith, withSnapshot } from '../interfaces.js';
import { checkParts } from './damage.js';
import { PARTS_DIRECTORY, type PartFile } from './part.js';

const STEP_BYTES = 4 * 1024 * 1024;
/** Opening a file costs about as much as reading this many bytes. */
const FILE_BYTES_MIN = 256 * 1024;

/** Reads every part in turn, slowly, to find damage before a query does. */
export class Scrubber {
  readonly #store: StoreWith<'env' | 'metastore' | 'parts'>;
  /** Each start begins at a random key, so a store that restarts often still has all its parts read. */
  #nextKey: string;
  #partsLeft = 0;

  constructor(store: StoreWith<'env' | 'metastore' | 'parts'>) {
    this.#store = store;
    this.#nextKey = `${PARTS_DIRECTORY}/${store.env.host.random.bytes(4).toString('hex')}`;
  }

  /** Checks the next few parts, and returns how long to pause. */
  step(): Promise<number> {
    const { scrubBytesPerSecond, scrubIntervalMs } = this.#store.env.settings;
    return withSnapshot(this.#store.metastore, async ({ state }) => {
      const { parts } = state.catalog;
      this.#partsLeft = Math.min(this.#partsLeft || parts.size, parts.size);
      const files: PartFile[] = [];
      let bytes = 0;
      let nextKey = this.#nextKey;
      while (bytes < STEP_BYTES && files.length < this.#partsLeft) {
        const [key, { file }] = parts.entries(nextKey).next().value ?? parts.entries().next().value;
        files.push(file);
        bytes += Math.max(file.bytes, FILE_BYTES_MIN);
        nextKey = `${key}\0`;
      }
      await checkParts(this.#store, state, files, 'quick');
      this.#nextKey = nextKey;
      this.#partsLeft -= files.length;
      return this.#partsLeft === 0 ? scrubIntervalMs : (1000 * bytes) / scrubBytesPerSecond;
    });
  }
}
