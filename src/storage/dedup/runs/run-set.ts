import { join } from 'node:path';
import type { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { linkOrCopy } from '../../../base/host/copy-files.js';
import { replaceDurably } from '../../../base/host/durable-files.js';
import type { Host } from '../../../base/host/host.js';
import { Semaphore } from '../../../base/jobs/semaphore.js';
import { MARK_WORDS } from './flat-mark.js';
import { encodeManifest, MANIFEST_FILE, type Manifest, type Progress } from './manifest.js';
import { countMarksIn, type Room } from './plan-merge.js';
import { Run } from './run.js';
import { explainFileError } from './run-files.js';
import { foldedBytesOf, RUN_SUFFIX, type RunInfo } from './run-format.js';
import { RunTasks } from './run-tasks.js';
import type { NewRun } from './run-writer.js';

/** For the filters and fences of all runs: 1.6 bytes an id for 126 million ids. Past that, they are folded. */
const FILTER_BYTES_MAX = 192 * 1024 * 1024;
/** A merge may take this share of the disk's free space, so that the log keeps its room. */
const ROOM_SHARE = 1 / 4;

export interface RunsPlace {
  readonly host: Host;
  readonly directory: string;
  /** How many bytes the disk budget lets a merge write. */
  measureSpare?(): Promise<number>;
  /** For a salvage. If it returns, the marks open without the list or the run that failed. */
  onFailure?(error: TallyhouseError): void;
}

export interface RunEdit {
  readonly added?: readonly Run[];
  readonly removed?: readonly Run[];
  readonly progress?: Progress;
  /** Called in the tick in which readers start to see the edit. */
  onSeen?(): void;
}

/**
 * The runs that count, in memory and in the manifest. A run is durable before the manifest names it, and its file stays
 * until a durable manifest no longer does, and no reader has it.
 */
export class RunSet {
  readonly tasks: RunTasks;
  readonly #host: Host;
  readonly #directory: string;
  readonly #measureSpare: RunsPlace['measureSpare'];
  readonly #turn = new Semaphore(1);
  readonly #reads = new Set<Promise<unknown>>();
  #runs: readonly Run[] = [];
  #progress: Progress;
  /** Files that the next manifest will not name. One that was read at a start, or whose writing failed, may not be durable. */
  #strays: string[] = [];

  static async open(place: RunsPlace, { runs, ...progress }: Manifest): Promise<RunSet> {
    const set = new RunSet(place, progress);
    try {
      const listed = new Set(runs.map(({ name }) => name));
      const names = await place.host.disk.list(place.directory);
      set.#strays = names.filter((name) => name.endsWith(RUN_SUFFIX) && !listed.has(name));
      const folds = planFolds(runs);
      for (const { dropped, ...info } of runs) {
        const reading = set.tasks.do(info.marks, 'readIndex', info, folds.get(info.name) ?? 0);
        const index = await reading.catch(place.onFailure);
        if (index) set.#runs = [...set.#runs, new Run(info, index, dropped)];
      }
      return set;
    } catch (error) {
      await set.close();
      throw explainFileError(error);
    }
  }

  private constructor({ host, directory, measureSpare }: RunsPlace, progress: Progress) {
    this.tasks = new RunTasks(host.disk, directory);
    this.#host = host;
    this.#directory = directory;
    this.#measureSpare = measureSpare;
    this.#progress = progress;
  }

  get runs(): readonly Run[] {
    return this.#runs;
  }

  /** Whether the next commit will delete files. */
  get hasStrays(): boolean {
    return this.#strays.length > 0;
  }

  async measureRoom(): Promise<Room> {
    const forSpace = ROOM_SHARE * (await this.#host.disk.space(this.#directory)).freeBytes;
    return { forSpace, forSpeed: Math.min(forSpace, (await this.#measureSpare?.()) ?? forSpace) };
  }

  /** The files of the runs that count now stay until `work` is done. */
  async read<T>(work: (runs: readonly Run[]) => Promise<T>): Promise<T> {
    const reading = work(this.#runs);
    this.#reads.add(reading);
    return reading.finally(() => this.#reads.delete(reading));
  }

  /** Makes a run of the flat marks with this note. It counts once an edit adds it. */
  write(generation: number, marks: Int32Array, note: number): Promise<Run> {
    return this.#make(generation, (run) =>
      this.tasks.do(marks.length / MARK_WORDS, 'write', run, marks, note),
    );
  }

  /** The same for the live marks of some runs of one generation. */
  merge(inputs: readonly Run[]): Promise<Run> {
    const listed = inputs.map((run) => run.listed);
    const marks = countMarksIn(inputs);
    return this.#make((inputs[0] as Run).info.generation, (run) =>
      this.tasks.do(marks, 'merge', run, listed),
    );
  }

  /** Makes an edit durable, with all that was dropped so far. */
  async commit({ added = [], removed = [], progress, onSeen }: RunEdit): Promise<void> {
    const { disk } = this.#host;
    const unused = await this.#turn.run(async () => {
      const runs = [...this.#runs.filter((run) => !removed.includes(run)), ...added];
      const manifest = encodeManifest({
        ...(progress ?? this.#progress),
        runs: runs.map((run) => run.listed),
      });
      try {
        if (added.length > 0) await disk.syncDirectory(this.#directory);
        await replaceDurably(disk, join(this.#directory, MANIFEST_FILE), manifest);
      } catch (error) {
        this.#strays.push(...added.map(({ info }) => info.name));
        throw explainFileError(error);
      }
      this.#runs = runs;
      this.#progress = progress ?? this.#progress;
      onSeen?.();
      return [...this.#strays.splice(0), ...removed.map(({ info }) => info.name)];
    });
    if (removed.length > 0) await Promise.allSettled(this.#reads);
    // What stays is a stray at the next start.
    for (const name of unused) await disk.remove(join(this.#directory, name)).catch(() => {});
  }

  /** Folds or unfolds the filters, so that they fit their memory. */
  async fitFilters(): Promise<void> {
    const folds = planFolds(this.#runs.map(({ info }) => info));
    for (const run of this.#runs) {
      const planned = folds.get(run.info.name) ?? 0;
      if (run.index.folds !== planned)
        run.index = await this.tasks.do(run.info.marks, 'readIndex', run.info, planned);
    }
  }

  /** Puts a copy into a directory, and names its files. */
  copyTo(directory: string): Promise<string[]> {
    const { disk } = this.#host;
    return this.#turn.run(async () => {
      const runs = this.#runs.map((run) => run.listed);
      for (const { name } of runs) await linkOrCopy(disk, join(this.#directory, name), join(directory, name));
      await disk.write(join(directory, MANIFEST_FILE), encodeManifest({ ...this.#progress, runs }));
      return [MANIFEST_FILE, ...runs.map(({ name }) => name)];
    });
  }

  close(): Promise<void> {
    return this.tasks.close();
  }

  async #make(generation: number, write: (run: NewRun) => Promise<RunInfo>): Promise<Run> {
    const random = this.#host.random.bytes(12);
    const name = random.toString('hex', 4) + RUN_SUFFIX;
    try {
      const info = await write({ name, generation, seed: random.readInt32LE() });
      return new Run(info, await this.tasks.do(info.marks, 'readIndex', info, 0));
    } catch (error) {
      // The disk may be full.
      await this.#host.disk.remove(join(this.#directory, name)).catch(() => {});
      throw error;
    }
  }
}

/** How often to fold each run's filter, by its name. A fold costs as many reads in any run, so the largest are folded. */
function planFolds(runs: readonly RunInfo[]): Map<string, number> {
  const plans = runs.map((run) => ({ run, bytes: foldedBytesOf(run, 0), folds: 0 }));
  while (plans.reduce((sum, { bytes }) => sum + bytes, 0) > FILTER_BYTES_MAX) {
    const largest = plans.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    largest.bytes = foldedBytesOf(largest.run, ++largest.folds);
  }
  return new Map(plans.map(({ run, folds }) => [run.name, folds]));
}
