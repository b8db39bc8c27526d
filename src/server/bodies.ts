import { isUtf8 } from 'node:buffer';
import { createGunzip } from 'node:zlib';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import { byteSize, shown } from '../errors/wording.js';
import { Gate } from '../jobs/gate.js';

const HELD_BYTES_MAX = 512 * 1024 * 1024;

const GZIP_START = Buffer.of(0x1f, 0x8b);

/** Reads request bodies, whatever their Content-Type, and bounds the memory of all together. */
export class BodyReader {
  /** Unzipping takes one of Node's four threads, and the log's sync needs one too. */
  readonly #unzipping = new Gate(1);
  #heldBytes = 0;

  /** A body in gzip is unzipped, also without its header. The limit holds before and after. */
  async bytes(request: FastifyRequest, reply: FastifyReply, bytesMax: number): Promise<Buffer> {
    const encoding = request.headers['content-encoding']?.toLowerCase() ?? 'identity';
    if (!['identity', 'gzip', 'x-gzip'].includes(encoding)) {
      throw new TallyhouseError(
        'invalid-argument',
        `Content-Encoding ${shown(encoding)} is not supported. Use gzip.`,
      );
    }
    if (Number(request.headers['content-length']) > bytesMax) throw tooLarge(bytesMax);
    const body = await this.#gather(request.raw.iterator({ destroyOnReturn: false }), reply, bytesMax).catch(
      (error: unknown) => {
        // The rest of a refused body is read and dropped, so that its sender gets to see the answer.
        request.raw.resume();
        throw error instanceof TallyhouseError
          ? error
          : new TallyhouseError('cancelled', 'The body was cut short.');
      },
    );
    if (encoding === 'identity' && !body.subarray(0, 2).equals(GZIP_START)) return body;
    return this.#unzipping
      .run(() => this.#gather(createGunzip({ chunkSize: 256 * 1024 }).end(body), reply, bytesMax))
      .catch((error: unknown) => {
        if (error instanceof TallyhouseError) throw error;
        throw new TallyhouseError('invalid-argument', `The body is not valid gzip: ${messageOf(error)}.`);
      });
  }

  async text(request: FastifyRequest, reply: FastifyReply, bytesMax: number): Promise<string> {
    const bytes = await this.bytes(request, reply, bytesMax);
    if (!isUtf8(bytes)) throw new TallyhouseError('invalid-argument', 'The body is not valid UTF-8.');
    return new TextDecoder().decode(bytes);
  }

  async json(request: FastifyRequest, reply: FastifyReply, bytesMax: number): Promise<unknown> {
    const text = await this.text(request, reply, bytesMax);
    try {
      return text.trim() === '' ? {} : JSON.parse(text);
    } catch (error) {
      throw new TallyhouseError('invalid-argument', `The body is not valid JSON: ${messageOf(error)}.`);
    }
  }

  async #gather(source: AsyncIterable<Buffer>, reply: FastifyReply, bytesMax: number): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    reply.raw.once('close', () => {
      this.#heldBytes -= bytes;
    });
    for await (const chunk of source) {
      if (bytes + chunk.length > bytesMax) throw tooLarge(bytesMax);
      if (this.#heldBytes + chunk.length > HELD_BYTES_MAX) {
        throw new TallyhouseError('overloaded', 'Too many large requests are under way. Try again.');
      }
      if (reply.raw.closed) throw new TallyhouseError('cancelled', 'The client went away.');
      bytes += chunk.length;
      this.#heldBytes += chunk.length;
      chunks.push(chunk);
    }
    return chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, bytes);
  }
}

function tooLarge(bytesMax: number): TallyhouseError {
  return new TallyhouseError('too-large', `The body may have at most ${byteSize(bytesMax)}.`);
}
