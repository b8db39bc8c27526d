/** Measures the data directory, and keeps what is being written from taking it past the budget. It deletes nothing. */

import { join } from 'node:path';
import type { Host, Space } from '../../base/host/host.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import { RUN_SUFFIX } from '../dedup/runs/run-format.js';
import { measureHeadBytes } from '../head.js';
import type { Collector } from '../parts/collector.js';
import { PARTS_DIRECTORY, SCRATCH_DIRECTORY } from '../parts/part.js';
import type { DiskUse } from '../results.js';
import type { Entry } from '../state/entry.js';
import { storagePolicyOf } from '../state/records.js';
import type { State } from '../state/state.js';
import {
  CHECKPOINT_FILE,
  CHECKPOINT_JOURNAL_FILE,
  LOG_DIRECTORY,
  MARKS_DIRECTORY,
  RESERVE_FILE,
} from './directory.js';

/** The part of a budget that stays free of lasting data, for the log, flushes and merges. */
export function headroomOf(budgetBytes: number): number {
  return Math.max(0.02 * budgetBytes, Math.min(0.125 * budgetBytes, 128 * 1024));
}

/** Of that, this share is for what is written unannounced: checkpoints, rows of `_audit`, and the footers of files. */
const MARGIN_SHARE = 1 / 4;
/** The size of SQLite's journal for a large edit. Only under a small budget is this more than the margin. */
const JOURNAL_BYTES_MAX = 512 * 1024;

/** What is kept free beside the headroom, since a checkpoint first copies each page that it changes to a journal. */
export function journalRoomOf(budgetBytes: number, stateBytes: number): number {
  return Math.max(0, Math.min(stateBytes, JOURNAL_BYTES_MAX) - MARGIN_SHARE * headroomOf(budgetBytes));
}

/** A flush writes the head once for the engine, and once more as parts. */
export const FLUSH_COPIES = 2;
const MEASURE_MS_MAX = 1000;
/** Six of the smallest runs fit into this. */
const SPARE_BYTES_MIN = 16 * 1024;

const PREFIXES = 'kmgtp';
const BUDGET_BYTES_MIN = 64 * 1024;

/** NaN unless it is a size such as `10GiB` or `500MB`, or a share of the filesystem such as `90%`. */
export function parseBudget(text: string, filesystemBytes: number): number {
  const [, amount, share, prefix = '', binary] =
    /^(\d+(?:\.\d+)?) ?(?:(%)|(?:([kmgtp])(i)?)?b|)$/i.exec(text) ?? [];
  if (share)
    return amount && +amount > 0 && +amount <= 100
      ? Math.floor((filesystemBytes * +amount) / 100)
      : Number.NaN;
  const bytes =
    Number(amount) *
    (binary ? 1024 : 1000) ** (prefix === '' ? 0 : PREFIXES.indexOf(prefix.toLowerCase()) + 1);
  return bytes >= BUDGET_BYTES_MIN ? Math.floor(bytes) : Number.NaN;
}

export interface Measurement {
  readonly use: DiskUse;
  readonly usedBytes: number;
  readonly space: Space;
}

const KINDS: ReadonlyMap<string, keyof DiskUse> = new Map([
  [LOG_DIRECTORY, 'log'],
  [CHECKPOINT_FILE, 'state'],
  [CHECKPOINT_JOURNAL_FILE, 'scratch'],
  [SCRATCH_DIRECTORY, 'scratch'],
  [RESERVE_FILE, 'reserve'],
]);

interface BudgetedStore {
  readonly metastore: { readonly applied: State; readonly headBytes: number };
  readonly marks: { readonly runBytes: number | undefined };
  /** A checkpoint removes the files and the log that nothing needs any more. */
  readonly maintenance: { checkpoint(): Promise<void>; flush(): Promise<void> };
}

export class DiskBudget {
  readonly #host: Host;
  readonly #root: string;
  readonly #store: BudgetedStore;
  readonly #collector: Collector;
  readonly #turn = new Semaphore(1);
  /** One promise for each reservation of `reserveFor`, resolved when it is released. */
  readonly #underWay = new Set<Promise<void>>();
  #last: Measurement | undefined;
  #measuredAt = Number.NEGATIVE_INFINITY;
  #refreshing: Promise<unknown> | undefined;
  /** Since the last measurement began. */
  #writtenBytes = 0;
  #reservedBytes = 0;

  constructor(host: Host, root: string, store: BudgetedStore, collector: Collector) {
    this.#host = host;
    this.#root = root;
    this.#store = store;
    this.#collector = collector;
  }

  get isSet(): boolean {
    return storagePolicyOf(this.#store.metastore.applied).diskBudget !== undefined;
  }

  /** Infinity without a budget. A share of the filesystem is known once that is measured. */
  get bytes(): number {
    const { diskBudget } = storagePolicyOf(this.#store.metastore.applied);
    const filesystemBytes = this.#last?.space.totalBytes ?? Number.POSITIVE_INFINITY;
    return diskBudget === undefined ? Number.POSITIVE_INFINITY : parseBudget(diskBudget, filesystemBytes);
  }

  get headroomBytes(): number {
    return headroomOf(this.bytes);
  }

  noteEntry(entry: Entry): void {
    this.#writtenBytes += measureHeadBytes(entry);
    if ('parts' in entry) for (const { bytes } of entry.parts) this.#writtenBytes += bytes;
  }

  /** The catalog knows the size of the parts, so this costs the same however many there are. */
  measure(): Promise<Measurement> {
    const { disk, clock } = this.#host;
    return this.#turn.run(async () => {
      const writtenBefore = this.#writtenBytes;
      const parts = this.#store.metastore.applied.catalog.bytes + (await this.#collector.retiredBytes());
      const use = { parts, log: 0, marks: 0, state: 0, scratch: 0, reserve: 0, other: 0 };
      for (const name of await disk.list(this.#root)) {
        if (name === MARKS_DIRECTORY) await this.#measureMarks(use);
        else if (name !== PARTS_DIRECTORY)
          use[KINDS.get(name) ?? 'other'] += await disk.sizeOfTree(join(this.#root, name));
      }
      const usedBytes = Object.values(use).reduce((sum, bytes) => sum + bytes);
      this.#last = { use, usedBytes, space: await disk.space(this.#root) };
      this.#writtenBytes -= writtenBefore;
      this.#measuredAt = clock.now();
      return this.#last;
    });
  }

  /** Measures again for `fits`, unless the last measurement is recent. */
  async refresh(): Promise<void> {
    if (Math.abs(this.#host.clock.now() - this.#measuredAt) < MEASURE_MS_MAX) return;
    this.#refreshing ??= this.measure().finally(() => {
      this.#refreshing = undefined;
    });
    await this.#refreshing;
  }

  /** Whether the budget has room for this many more bytes, and still for a flush of the head. */
  fits(bytes: number): boolean {
    return this.#takenBytes + bytes <= this.bytes;
  }

  /** How much a merge of marks may write: half of what is free, so that writes go on meanwhile, or else what the margin has. */
  async measureSpare(): Promise<number> {
    if (!this.isSet) return Number.POSITIVE_INFINITY;
    await this.refresh();
    return Math.max((this.bytes - this.#takenBytes) / 2, MARGIN_SHARE * this.headroomBytes, SPARE_BYTES_MIN);
  }

  /** Counts bytes that are about to be written, until the result is called. */
  reserve(bytes: number): () => void {
    let heldBytes = bytes;
    this.#reservedBytes += bytes;
    return () => {
      this.#reservedBytes -= heldBytes;
      heldBytes = 0;
    };
  }

  /** Whether no write or rewrite is under way, and the head holds next to nothing. */
  get isAtRest(): boolean {
    return this.#reservedBytes === 0 && !this.#isHeadLarge;
  }

  /**
   * Reserves room for work that cannot be refused, after freeing what can be freed without deleting a row. If that is
   * too little, the work goes alone: the margin has room for one rewrite, once the inputs of the others are gone.
   */
  async reserveFor(bytes: number): Promise<() => void> {
    const unreserve = this.reserve(bytes);
    if (!this.isSet) return unreserve;
    const earlier = [...this.#underWay];
    let release = unreserve;
    const ended = new Promise<void>((resolve) => {
      release = () => {
        unreserve();
        this.#underWay.delete(ended);
        resolve();
      };
    });
    this.#underWay.add(ended);
    try {
      await this.refresh();
      await this.#freeIfTight();
      if (earlier.length > 0 && !this.fits(0)) await Promise.all(earlier).then(() => this.#freeIfTight());
      return release;
    } catch (error) {
      release();
      throw error;
    }
  }

  /** What is used, and what is promised. */
  get #takenBytes(): number {
    const margin = MARGIN_SHARE * this.headroomBytes + journalRoomOf(this.bytes, this.#last?.use.state ?? 0);
    const promised = this.#reservedBytes + FLUSH_COPIES * this.#store.metastore.headBytes + margin;
    return (this.#last?.usedBytes ?? 0) + this.#writtenBytes + promised;
  }

  /** The second copy that a merge of runs makes counts as scratch, or a sweep would evict days to make room for it. */
  async #measureMarks(use: { marks: number; scratch: number }): Promise<void> {
    const { disk } = this.#host;
    const directory = join(this.#root, MARKS_DIRECTORY);
    let runBytes = 0;
    for (const name of await disk.list(directory)) {
      const bytes = await disk.sizeOfTree(join(directory, name));
      if (name.endsWith(RUN_SUFFIX)) runBytes += bytes;
      else use.marks += bytes;
    }
    const lastingBytes = Math.min(runBytes, this.#store.marks.runBytes ?? runBytes);
    use.marks += lastingBytes;
    use.scratch += runBytes - lastingBytes;
  }

  async #freeIfTight(): Promise<void> {
    if (this.fits(0)) return;
    await (this.#isHeadLarge ? this.#store.maintenance.flush() : this.#store.maintenance.checkpoint());
    await this.measure();
  }

  get #isHeadLarge(): boolean {
    return this.#store.metastore.headBytes > this.headroomBytes / 32;
  }
}

/** A shared part stays until the last of its rows is copied, so its split needs its size once more. */
export const sharedBytesOf = ({ catalog }: State): number =>
  [...catalog.sharedParts.values()].reduce((sum, { file }) => sum + file.bytes, 0);
