import { codeOf, isDiskFull, TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import type { Disk } from '../../../base/host/host.js';
import type { ReadRanges } from '../../../base/host/read-ranges.js';
import { fillFromMemory, fillFromRuns, MergeInput, sortMarks } from './fill-run.js';
import { pagesIn, type RunIndex, type RunInfo } from './run-format.js';
import { RunReader } from './run-reader.js';
import { type NewRun, writeRun } from './run-writer.js';

/** A run as the manifest lists it. */
export interface ListedRun extends RunInfo {
  /** The owners whose marks in it no longer count. */
  readonly dropped: readonly number[];
}

export interface Search {
  readonly run: RunInfo;
  readonly probes: Int32Array;
}

/** All work on the files of runs. It keeps no state, and takes and gives plain data, so any thread can do it. */
export interface RunFiles {
  /** Writes the flat marks that have this note. */
  write(run: NewRun, marks: Int32Array, note: number): Promise<RunInfo>;
  merge(run: NewRun, inputs: readonly ListedRun[]): Promise<RunInfo>;
  readIndex(run: RunInfo, folds: number): Promise<RunIndex>;
  /** The flat marks that each search finds. */
  find(searches: readonly Search[]): Promise<Int32Array[]>;
  readMarks(run: RunInfo, firstPage: number, endPage: number): Promise<Int32Array>;
  /** Fails if any byte is damaged. */
  check(run: RunInfo): Promise<void>;
}

export function explainFileError(error: unknown): TallyhouseError {
  if (error instanceof TallyhouseError) return error;
  if (isDiskFull(error))
    return new TallyhouseError('disk-full', 'The disk is full, so the marks cannot be written.', {}, error);
  if (codeOf(error) === 'ENOENT')
    return new TallyhouseError('damaged', 'The marks are damaged: a file is missing.', {}, error);
  return new TallyhouseError('unavailable', 'The marks could not be read or written.', {}, error);
}

export function runFilesIn(disk: Disk, readRanges: ReadRanges, directory: string): RunFiles {
  const readerOf = (run: RunInfo): RunReader => new RunReader(readRanges, directory, run);
  return {
    write(run, marks, note) {
      const order = sortMarks(marks, note);
      return writeRun(disk, directory, run, order.length, (writer) => fillFromMemory(writer, marks, order));
    },
    async merge(run, runs) {
      const inputs: MergeInput[] = [];
      for (const input of runs) {
        const reader = readerOf(input);
        inputs.push(new MergeInput(reader, await reader.readValues(), input.dropped));
      }
      const marksMax = runs.reduce((sum, { marks }) => sum + marks, 0);
      return writeRun(disk, directory, run, marksMax, (writer) => fillFromRuns(writer, inputs));
    },
    readIndex: (run, folds) => readerOf(run).readIndex(folds),
    find: (searches) => Promise.all(searches.map(({ run, probes }) => readerOf(run).find(probes))),
    readMarks: (run, firstPage, endPage) => readerOf(run).readMarks(firstPage, endPage),
    async check(run) {
      const reader = readerOf(run);
      for await (const _ of reader.readPages(0, pagesIn(run)));
      await reader.readIndex(0);
    },
  };
}
