import { cutIntoRuns } from '../../base/jobs/cut-into-runs.js';
import type { JobStage } from '../../base/observe/stages.js';
import { type StoreWith, withSnapshot } from '../interfaces.js';
import { checkParts } from '../parts/damage.js';
import type { PartFile, PartRecord, Section } from '../parts/part.js';
import { bytesIn, rawBytesIn, recordOfPart } from '../parts/part.js';
import type { FilePin } from '../parts/part-files.js';
import type { RowChanges } from '../parts/part-writer.js';
import { hasSection, idOfSection, type SectionId } from '../state/catalog.js';
import type { State } from '../state/state.js';
import { layoutOf, type Rewrite } from './layout.js';

export type CompactedStore = StoreWith<'env' | 'metastore' | 'parts' | 'room' | 'budget'>;

/** One edit takes about this much work, so that its parts show up, and its inputs go, in good time. */
const EDIT_RAW_BYTES_MAX = 128 * 1024 * 1024;
const EDIT_REWRITES_MAX = 128;
/** An edit holds the main thread in proportion to the sections that it removes. */
const EDIT_INPUTS_MAX = 4096;
/** A new file has its footer, whatever it holds. */
const FILE_BYTES_MIN = 2048;

export interface Rewritten<Kind extends Rewrite> {
  readonly rewrites: readonly Kind[];
  readonly removed: readonly SectionId[];
  readonly parts: readonly PartRecord[];
}

export const totalOf = ({ inputs }: Rewrite, sizeOf: (input: Section) => number): number =>
  inputs.reduce((sum, input) => sum + sizeOf(input), 0);

/**
 * Writes the parts of one round of merges, drops or purges. It pins a snapshot for each edit and not for the round, so
 * that the files which earlier edits have replaced can be deleted meanwhile.
 */
export class Rewriter {
  readonly #store: CompactedStore;
  readonly #job: JobStage;
  /** Whether each file that was checked is sound. Several edits may read one shared file. */
  readonly #checked = new Map<string, Promise<boolean>>();

  constructor(store: CompactedStore, job: JobStage) {
    this.#job = job;
    this.#store = store;
  }

  /** Cuts rewrites into what one edit takes. */
  cutIntoBatches<Kind extends Rewrite>(rewrites: readonly Kind[]): Kind[][] {
    const { rewriteBytesMax } = layoutOf(this.#store);
    return cutIntoRuns(
      rewrites,
      (rewrite) => totalOf(rewrite, rawBytesIn),
      EDIT_RAW_BYTES_MAX,
      EDIT_REWRITES_MAX,
    )
      .flatMap((run) => cutIntoRuns(run, ({ inputs }) => inputs.length, EDIT_INPUTS_MAX))
      .flatMap((run) => cutIntoRuns(run, bytesToWrite, rewriteBytesMax));
  }

  /** Leaves out a rewrite whose inputs are gone or damaged. `commit` must hand the parts to the store. */
  async rewrite<Kind extends Rewrite>(
    batch: readonly Kind[],
    commit: (rewritten: Rewritten<Kind>) => Promise<unknown>,
    changes?: RowChanges,
  ): Promise<void> {
    const { writer, files } = this.#store.parts;
    const { room, budget } = this.#store;
    const { instruments, signal } = this.#store.env;
    const bytes = batch.reduce((sum, rewrite) => sum + bytesToWrite(rewrite), 0);
    const release = await budget.reserveFor(bytes);
    let pin: FilePin | undefined;
    await withSnapshot(this.#store.metastore, async ({ state }) => {
      const listed = batch.flatMap(filesReadBy).filter(({ key }) => state.catalog.parts.has(key));
      pin = files.pin(listed);
      await pin.fetch(signal);
      const rewrites: Kind[] = [];
      for (const rewrite of batch) if (await this.#isReadable(state, rewrite)) rewrites.push(rewrite);
      if (rewrites.length === 0) return;
      const plans = rewrites.flatMap((rewrite) => rewrite.plans);
      if (plans.length > 0) await room.requireFree(bytes);
      const parts =
        plans.length > 0
          ? await writer.rewriteSections(plans, { job: this.#job, instruments, signal }, changes)
          : [];
      const removed = rewrites.flatMap(({ inputs }) => inputs.map(idOfSection));
      await commit({ rewrites, removed, parts: parts.map(recordOfPart) });
    }).finally(() => {
      pin?.release();
      release();
    });
  }

  /** A rewrite would give damaged rows a fresh checksum, so a damaged part is left where it is. */
  async isSound(pinned: State, file: PartFile): Promise<boolean> {
    if (pinned.damagedParts.has(file.key)) return false;
    const isSound =
      this.#checked.get(file.key) ??
      checkParts(this.#store, pinned, [file], 'read').then(({ size }) => size === 0);
    this.#checked.set(file.key, isSound);
    return isSound;
  }

  async #isReadable(state: State, rewrite: Rewrite): Promise<boolean> {
    if (!rewrite.inputs.every((input) => hasSection(state.catalog, idOfSection(input)))) return false;
    let areSound = true;
    for (const file of new Set(filesReadBy(rewrite)))
      areSound = (await this.isSound(state, file)) && areSound;
    return areSound;
  }
}

function bytesToWrite(rewrite: Rewrite): number {
  return rewrite.plans.length === 0 ? 0 : totalOf(rewrite, bytesIn) + FILE_BYTES_MIN * rewrite.plans.length;
}

function filesReadBy({ plans }: Rewrite): PartFile[] {
  return plans.flatMap((plan) => plan.flatMap((slice) => slice.inputs.map(({ file }) => file)));
}
