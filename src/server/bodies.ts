import type { Transform } from 'node:stream';
import { createBrotliDecompress, createGunzip, createInflate, type Zlib } from 'node:zlib';
import type { FastifyReply } from 'fastify';
import type { Actor } from '../api/access.js';
import { messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { byteSize, shown } from '../base/errors/wording.js';
import { free } from '../base/host/memory.js';
import { unlessAborted } from '../base/host/pause.js';
import { systemHost } from '../base/host/system-host.js';
import { FairQueue } from '../base/jobs/fair-queue.js';
import { inSlices, slicedCopy } from '../base/jobs/slices.js';
import { refusal } from '../formats/files/refusal.js';
import type { ClientMemory } from './client-memory.js';
import { unpackLz4 } from './lz4.js';
import type { Encoding } from './request.js';

const GZIP_START = Buffer.of(0x1f, 0x8b);
const PIECES = { chunkSize: 256 * 1024 };

const UNPACKERS: ReadonlyMap<string, (body: Buffer) => AsyncIterable<Buffer>> = new Map(
  Object.entries({
    gzip: (body: Buffer) => unpackWhole(createGunzip(PIECES), body),
    deflate: (body: Buffer) => unpackWhole(createInflate(PIECES), body),
    br: (body: Buffer) => unpackWhole(createBrotliDecompress(PIECES), body),
    lz4: unpackLz4,
  }),
);

/** Node stops at the end of the compressed data, and would drop any rows after it without a word. Padding may follow. */
async function* unpackWhole(unpacker: Transform & Zlib, body: Buffer): AsyncGenerator<Buffer> {
  yield* unpacker.end(body);
  const rest = body.subarray(unpacker.bytesWritten);
  if (!rest.equals(Buffer.alloc(rest.length))) throw new Error(`${byteSize(rest.length)} follow its end`);
}

/** Reads request bodies, whatever their Content-Type, and bounds the memory of all together. */
export class BodyReader {
  /**
   * One body is decompressed at a time: it takes one of Node's four pool threads, and the log's sync needs one too.
   */
  readonly #unpacking = new FairQueue(1);
  readonly #memory: ClientMemory;

  constructor(memory: ClientMemory) {
    this.#memory = memory;
  }

  /**
   * Reads and decompresses a body. Gzip is recognised even without Content-Encoding, if it `guesses`. `bytesMax` applies before and
   * after.
   */
  async bytes(actor: Actor, reply: FastifyReply, bytesMax: number, guesses = true): Promise<Buffer> {
    const { headers } = reply.request;
    const named = headers['content-encoding']?.toLowerCase().replace(/^x-|^identity$/, '') || undefined;
    if (named !== undefined && !UNPACKERS.has(named))
      throw refusal(`Content-Encoding ${shown(named)} is not supported. Use gzip.`);
    if (Number(headers['content-length']) > bytesMax) throw tooLarge(bytesMax);
    const body = this.#takeArrived(actor, reply) ?? (await this.#receive(actor, reply, bytesMax));
    const encoding = named ?? (guesses && body.subarray(0, 2).equals(GZIP_START) ? 'gzip' : '');
    const unpack = UNPACKERS.get(encoding);
    return unpack === undefined
      ? body
      : this.unpack(actor, reply, bytesMax, { name: encoding, unpack }, body);
  }

  unpack(
    actor: Actor,
    reply: FastifyReply,
    bytesMax: number,
    { name, unpack }: Encoding,
    body: Buffer,
  ): Promise<Buffer> {
    return this.#unpacking
      .run(actor, () => this.#gather(actor, unpack(body), reply, bytesMax, new AbortController()))
      .catch((error: unknown) => {
        if (error instanceof TallyhouseError) throw error;
        throw refusal(`The body is not valid ${name}: ${messageOf(error)}.`);
      });
  }

  /** A small body mostly comes with its headers, and then there is nothing to wait for. */
  #takeArrived(actor: Actor, reply: FastifyReply): Buffer | undefined {
    const { headers, raw } = reply.request;
    const bytes = raw.readableLength;
    if (bytes === 0 || bytes !== Number(headers['content-length']) || reply.raw.closed) return undefined;
    const reservation = this.#memory.open(actor, () => {});
    reservation.markArrived();
    reply.raw.once('close', reservation.release);
    if (!reservation.take(bytes)) throw overloaded();
    const body: Buffer = raw.read();
    raw.resume();
    return body;
  }

  #receive(actor: Actor, reply: FastifyReply, bytesMax: number): Promise<Buffer> {
    const { raw } = reply.request;
    const dropped = new AbortController();
    const source = raw.iterator({ destroyOnReturn: false });
    const arriving = this.#gather(actor, source, reply, bytesMax, dropped).catch((error: unknown) => {
      // The rest of a refused body is read and dropped, so that its sender gets to see the answer.
      raw.resume();
      throw error instanceof TallyhouseError
        ? error
        : new TallyhouseError('cancelled', 'The body was cut short.');
    });
    // If the body loses its memory to another tenant, a stalled sender is answered without waiting for its next
    // chunk.
    return unlessAborted(arriving, dropped.signal);
  }

  async #gather(
    actor: Actor,
    source: AsyncIterable<Buffer>,
    reply: FastifyReply,
    bytesMax: number,
    dropped: AbortController,
  ): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const reservation = this.#memory.open(actor, () => {
      chunks.length = 0;
      dropped.abort(overloaded());
    });
    reply.raw.once('close', reservation.release);
    try {
      for await (const chunk of source) {
        dropped.signal.throwIfAborted();
        if (bytes + chunk.length > bytesMax) throw tooLarge(bytesMax);
        if (reply.raw.closed) throw new TallyhouseError('cancelled', 'The client went away.');
        if (!reservation.take(chunk.length)) throw overloaded();
        bytes += chunk.length;
        chunks.push(chunk);
      }
    } finally {
      reservation.markArrived();
    }
    dropped.signal.throwIfAborted();
    if (chunks.length === 1) return chunks[0] as Buffer;
    const body = Buffer.allocUnsafe(bytes);
    await inSlices(systemHost.clock, slicedCopy(chunks, body), actor);
    free(chunks);
    return body;
  }
}

function overloaded(): TallyhouseError {
  return new TallyhouseError('overloaded', 'Too many large requests are under way. Try again.');
}

export function requireSize(body: Buffer, bytesMax: number): Buffer {
  if (body.length > bytesMax) throw tooLarge(bytesMax);
  return body;
}

function tooLarge(bytesMax: number): TallyhouseError {
  return new TallyhouseError('too-large', `The body may have at most ${byteSize(bytesMax)}.`);
}
