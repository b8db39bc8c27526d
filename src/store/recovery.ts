import { join } from 'node:path';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Host, Logger } from '../host/host.js';
import { FileLog } from '../log/file-log.js';
import type { Log } from '../log/log.js';
import { readLog } from '../log/log-reader.js';
import { PARTS_DIRECTORY } from '../parts/part-writer.js';
import { applyEntry } from '../state/apply.js';
import { type CheckpointStore, stateOfRecords } from '../state/checkpoint.js';
import { decodeEntry } from '../state/entry-codec.js';
import type { State } from '../state/state.js';
import { type DataDirectory, LOG_DIRECTORY } from './directory.js';
import { Head } from './head.js';
import type { Settings } from './settings.js';

export interface Recovered {
  readonly log: Log;
  readonly checkpointed: State;
  readonly state: State;
  readonly head: Head;
}

/** Loads the checkpoint and replays the log. The state and the head each skip what they already have. */
export async function recover(
  host: Host,
  logger: Logger,
  { root, storeId }: DataDirectory,
  checkpoints: CheckpointStore,
  settings: Settings,
): Promise<Recovered> {
  const checkpointed = stateOfRecords(await checkpoints.load(), storeId);
  const place = { directory: join(root, LOG_DIRECTORY), storeId };
  const head = new Head();
  let state = checkpointed;
  const end = await readLog(host.disk, place, checkpointed.flushedThrough + 1, (index, bytes) => {
    const entry = decodeEntry(bytes);
    if (index > state.appliedIndex) state = applyEntry(state, entry);
    head.apply(index, entry, state.flushedThrough);
  });

  const hasHistory = async (): Promise<boolean> =>
    state.appliedIndex > 0 || (await host.disk.list(join(root, PARTS_DIRECTORY))).length > 0;
  if (end.segments.length === 0 && (await hasHistory())) {
    throw new TallyhouseError(
      'damaged',
      `The log is damaged: ${place.directory} has no files. Nothing was changed.`,
    );
  }
  if (end.nextIndex <= state.appliedIndex) {
    const gap = `it ends at entry ${end.nextIndex - 1}, but the checkpoint has ${state.appliedIndex}`;
    throw new TallyhouseError('damaged', `The log is damaged: ${gap}. Nothing was changed.`);
  }
  if (end.last !== undefined && end.last.tornBytes > 0) {
    const fields = { bytes: end.last.tornBytes, lastIndex: state.appliedIndex };
    logger.warn(fields, 'Cut a torn write from the end of the log; it had not been acknowledged');
  }
  const log = await FileLog.resume(host, { ...place, segmentBytesMax: settings.logSegmentBytesMax }, end);
  return { log, checkpointed, state, head };
}
