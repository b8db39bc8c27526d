import { join } from 'node:path';
import { hasType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import type { Disk, Host, Logger } from '../base/host/host.js';
import { hasMarks } from './dedup/entry-marks.js';
import { type DataDirectory, LOG_DIRECTORY } from './disk/directory.js';
import { Head } from './head.js';
import { FileLog, type FileLogOptions } from './log/file-log.js';
import type { Log } from './log/log.js';
import { type LogEnd, type LogPlace, logDamage, readLog } from './log/log-reader.js';
import { PARTS_DIRECTORY } from './parts/part.js';
import { applyEntry } from './state/apply.js';
import {
  type Checkpoint,
  type CheckpointStore,
  decodeCheckpoint,
  logNeededAfter,
} from './state/checkpoint.js';
import { decodeEntry } from './state/entry-codec.js';
import type { State } from './state/state.js';

export interface Recovered {
  readonly log: Log;
  readonly checkpoint: Checkpoint;
  readonly state: State;
  readonly head: Head;
  /** The last entry in the replay that had marks. */
  readonly lastMarkedIndex: number;
}

function withAdvice(error: unknown, advice: string): unknown {
  if (!hasType(error, 'damaged')) return error;
  return new TallyhouseError('damaged', `${error.message} Nothing was changed. ${advice}`, {}, error.cause);
}

export function withSalvageAdvice(error: unknown, root: string): unknown {
  return withAdvice(
    error,
    `Restore a backup, or keep all that can be read with "tallyhouse salvage --data ${root}".`,
  );
}

export async function loadCheckpoint(checkpoints: CheckpointStore, storeId: string): Promise<Checkpoint> {
  try {
    return await decodeCheckpoint(await checkpoints.load(), storeId);
  } catch (error) {
    throw withAdvice(error, 'The log cannot rebuild it; restore a backup with "tallyhouse restore".');
  }
}

/** Reads the log that a checkpoint needs, and checks that it reaches that far. It changes nothing. */
export async function readLogAfter(
  disk: Disk,
  { root, storeId }: DataDirectory,
  checkpoint: Checkpoint,
  onEntry: (index: number, bytes: Buffer) => void,
): Promise<LogEnd> {
  const directory = join(root, LOG_DIRECTORY);
  const end = await readLog(disk, { directory, storeId }, logNeededAfter(checkpoint) + 1, onEntry);
  const { appliedIndex } = checkpoint.state;
  if (
    end.segments.length === 0 &&
    (appliedIndex > 0 || (await disk.list(join(root, PARTS_DIRECTORY))).length > 0)
  ) {
    throw logDamage(`${directory} has no files`);
  }
  if (end.nextIndex <= appliedIndex) {
    throw logDamage(`it ends at entry ${end.nextIndex - 1}, but the checkpoint has ${appliedIndex}`);
  }
  return end;
}

/** Loads the checkpoint and replays the log. The state and the head each skip what they already have. */
export async function recover(
  host: Host,
  logger: Logger,
  directory: DataDirectory,
  checkpoints: CheckpointStore,
  logOptions: Omit<FileLogOptions, keyof LogPlace>,
): Promise<Recovered> {
  const { root, storeId } = directory;
  const checkpoint = await loadCheckpoint(checkpoints, storeId);
  const head = new Head();
  let { state } = checkpoint;
  let lastMarkedIndex = 0;
  const end = await readLogAfter(host.disk, directory, checkpoint, (index, bytes) => {
    const entry = decodeEntry(bytes);
    // A salvage leaves marks for the rows that it gives up.
    if (hasMarks(entry) || entry.kind === 'loss') lastMarkedIndex = index;
    if (index > state.appliedIndex) state = applyEntry(state, entry);
    if (index > checkpoint.state.flushedThrough) head.apply(index, entry, state.flushedThrough);
  }).catch((error: unknown) => {
    throw withSalvageAdvice(error, root);
  });

  if (end.last !== undefined && end.last.tornBytes > 0) {
    const fields = { bytes: end.last.tornBytes, lastIndex: state.appliedIndex };
    logger.warn(fields, 'Cut a torn write from the end of the log; it had not been acknowledged');
  }
  const options = { directory: join(root, LOG_DIRECTORY), storeId, ...logOptions };
  return { log: await FileLog.resume(host, options, end), checkpoint, state, head, lastMarkedIndex };
}
