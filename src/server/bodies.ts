import { isUtf8 } from 'node:buffer';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import { byteSize, shown } from '../errors/wording.js';

const HELD_BYTES_MAX = 512 * 1024 * 1024;

/** Reads request bodies as they are, whatever their Content-Type, and bounds the memory of all together. */
export class BodyReader {
  #heldBytes = 0;

  async bytes(request: FastifyRequest, reply: FastifyReply, bytesMax: number): Promise<Buffer> {
    const encoding = request.headers['content-encoding'] ?? 'identity';
    if (encoding !== 'identity') {
      throw new TallyhouseError('invalid-argument', `Content-Encoding ${shown(encoding)} is not supported.`);
    }
    const tooLarge = (): TallyhouseError =>
      new TallyhouseError('too-large', `The body may have at most ${byteSize(bytesMax)}.`);
    if (Number(request.headers['content-length']) > bytesMax) throw tooLarge();

    const chunks: Buffer[] = [];
    let bytes = 0;
    reply.raw.once('close', () => {
      this.#heldBytes -= bytes;
    });
    try {
      // The rest of a refused body is read and dropped, so that its sender gets to see the answer.
      for await (const chunk of request.raw.iterator({ destroyOnReturn: false })) {
        if (bytes + chunk.length > bytesMax) throw tooLarge();
        if (this.#heldBytes + chunk.length > HELD_BYTES_MAX) {
          throw new TallyhouseError('overloaded', 'Too many large requests are under way. Try again.');
        }
        if (reply.raw.closed) throw new Error('The client went away');
        bytes += chunk.length;
        this.#heldBytes += chunk.length;
        chunks.push(chunk);
      }
    } catch (error) {
      request.raw.resume();
      throw error instanceof TallyhouseError
        ? error
        : new TallyhouseError('cancelled', 'The body was cut short.');
    }
    return Buffer.concat(chunks, bytes);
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
}
