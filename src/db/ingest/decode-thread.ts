import { createRequire } from 'node:module';
import { codeOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Clock } from '../../base/host/host.js';
import { inSlices, type Sliced, slicedCopy } from '../../base/jobs/slices.js';
import type { Batch, BatchOptions } from '../../base/model/batch.js';
import type { LatencyRecorder } from '../../base/observe/latency-recorder.js';
import type { Body } from '../../formats/decode-batch.js';
import { schemaForWrites } from '../../storage/state/namespace-defaults.js';
import { NamespaceThread } from '../../storage/state/namespace-thread.js';
import type { State } from '../../storage/state/state.js';
import type { DecodeReply, DecodeRequest } from './decode-worker.js';
import { unpackBatch } from './packed-batch.js';

const WORKER_PATH = createRequire(import.meta.url).resolve('#decode-worker');

/** One decoding thread. Calls must not overlap. */
export class DecodeThread {
  readonly #clock: Clock;
  readonly #thread: NamespaceThread<DecodeRequest, DecodeReply>;
  #input = new SharedArrayBuffer(0);

  constructor(clock: Clock, recorder: LatencyRecorder) {
    this.#clock = clock;
    this.#thread = new NamespaceThread(WORKER_PATH, clock, recorder.forThread());
  }

  async decode(
    { bytes, format, reading }: Body,
    options: BatchOptions,
    state: State,
    tenant: string,
  ): Promise<Batch> {
    const request = {
      bytes: await inSlices(this.#clock, this.#copyToShared(bytes), { tenant }),
      format,
      reading,
      options,
    };
    const reply = await this.#thread.ask(request, state, tenant).catch((error: unknown) => {
      throw explainFailure(error);
    });
    if ('type' in reply) throw new TallyhouseError(reply.type, reply.message, reply.details);
    const unpacking = unpackBatch(reply.batch, (name) => schemaForWrites(state, name));
    return inSlices(this.#clock, unpacking, { tenant });
  }

  close(): Promise<void> {
    return this.#thread.close();
  }

  /**
   * Copies the body into shared memory. That memory is reused, since allocating it costs more than the
   * copying.
   */
  *#copyToShared(bytes: Buffer): Sliced<Uint8Array> {
    const size = Math.max(2 ** Math.ceil(Math.log2(bytes.length)), 1024 * 1024);
    if (this.#input.byteLength < size) this.#input = new SharedArrayBuffer(size);
    yield* slicedCopy([bytes], Buffer.from(this.#input));
    return new Uint8Array(this.#input, 0, bytes.length);
  }
}

function explainFailure(error: unknown): TallyhouseError {
  if (codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY')
    return new TallyhouseError('too-large', 'The body takes too much memory to decode. Split it.');
  return new TallyhouseError('unavailable', 'The body could not be decoded. Nothing was stored.', {}, error);
}
