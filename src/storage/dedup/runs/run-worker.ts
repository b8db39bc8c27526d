/** The thread that writes, merges and searches runs. Its tasks take turns at each read and write. */

import { parentPort, workerData } from 'node:worker_threads';
import type { ErrorType } from '../../../base/errors/tallyhouse-error.js';
import { readRangesBlocking } from '../../../base/host/read-ranges.js';
import { systemHost } from '../../../base/host/system-host.js';
import { explainFileError, type RunFiles, runFilesIn } from './run-files.js';

export interface RunRequest {
  readonly id: number;
  readonly task: keyof RunFiles;
  readonly args: readonly unknown[];
}

export type RunReply =
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly type: ErrorType; readonly message: string };

const files = runFilesIn(systemHost.disk, readRangesBlocking, workerData);

/** The buffers of the arrays in a result, which are handed over without a copy. */
function buffersIn(result: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(result)) return [result.buffer as ArrayBuffer];
  return typeof result === 'object' && result !== null ? Object.values(result).flatMap(buffersIn) : [];
}

parentPort?.on('message', async ({ id, task, args }: RunRequest) => {
  try {
    const result: unknown = await Reflect.apply(files[task], files, args);
    parentPort?.postMessage({ id, result } satisfies RunReply, [...new Set(buffersIn(result))]);
  } catch (error) {
    const { type, message } = explainFileError(error);
    parentPort?.postMessage({ id, type, message } satisfies RunReply);
  }
});
