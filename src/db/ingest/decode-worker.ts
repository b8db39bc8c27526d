/** A thread that decodes large bodies. */

import { parentPort, workerData } from 'node:worker_threads';
import { type ErrorDetails, type ErrorType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { systemHost } from '../../base/host/system-host.js';
import type { BatchOptions } from '../../base/model/batch.js';
import { ThreadRecorder } from '../../base/observe/thread-recorder.js';
import { type Body, decodeBatch, formatOfBody } from '../../formats/decode-batch.js';
import { schemaForWrites } from '../../storage/state/namespace-defaults.js';
import { answerRequests } from '../../storage/state/namespace-worker.js';
import type { State } from '../../storage/state/state.js';
import { type PackedBatch, packBatch } from './packed-batch.js';

export interface DecodeRequest extends Omit<Body, 'bytes'> {
  readonly bytes: Uint8Array;
  readonly options: BatchOptions;
}

export type DecodeReply =
  | { readonly batch: PackedBatch }
  | { readonly type: ErrorType; readonly message: string; readonly details: ErrorDetails };

const recorder = new ThreadRecorder(workerData);

async function answer({ bytes, format, reading, options }: DecodeRequest, state: State): Promise<void> {
  const body = { bytes: Buffer.from(bytes.buffer, 0, bytes.length), format, reading };
  const loaded = await formatOfBody(body, options).load?.();
  const start = systemHost.clock.micros();
  let reply: DecodeReply;
  try {
    reply = {
      batch: packBatch(decodeBatch(body, options, (name) => schemaForWrites(state, name), loaded)),
    };
  } catch (error) {
    if (!(error instanceof TallyhouseError)) throw error;
    reply = { type: error.type, message: error.message, details: error.details };
  }
  recorder.record(systemHost.clock.micros() - start);
  parentPort?.postMessage(reply, 'batch' in reply ? [reply.batch.data, reply.batch.ids] : []);
}

answerRequests(answer);
