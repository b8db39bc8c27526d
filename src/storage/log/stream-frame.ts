/** One message of a cluster's stream. See docs/format.md. */

import { crc32 } from 'node:zlib';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

const VERSION = 1;
/** A term starts with a `claim`, and may end with a `farewell`. A `beat` shows that its leader lives. */
const KINDS = ['claim', 'beat', 'piece', 'farewell'] as const;
export const TERM_BYTES = 8;
export const NO_TERM: string = '00'.repeat(TERM_BYTES);
const HEADER_BYTES = 40;

export interface Frame {
  readonly kind: (typeof KINDS)[number];
  /** In hex. */
  readonly term: string;
  /** Where that term's leader is reached. */
  readonly url: string;
  /** Of the first entry in its group, or else of the next entry. It never falls along the stream. */
  readonly index: number;
  /** The term of the entry before that. Two logs that agree on one entry's term agree on all up to it. */
  readonly priorTerm: string;
  /** A group counts once its last piece is there. */
  readonly piece: number;
  readonly pieces: number;
  readonly payload: Buffer;
}

export function encodeFrame(frame: Frame): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  const url = Buffer.from(frame.url);
  header[0] = VERSION;
  header[1] = KINDS.indexOf(frame.kind) + 1;
  header.writeUInt16LE(url.length, 6);
  header.write(frame.term + frame.priorTerm, 8, 'hex');
  header.writeBigUInt64LE(BigInt(frame.index), 24);
  header.writeUInt32LE(frame.piece, 32);
  header.writeUInt32LE(frame.pieces, 36);
  const bytes = Buffer.concat([header, url, frame.payload]);
  bytes.writeUInt32LE(crc32(bytes.subarray(6)), 2);
  return bytes;
}

export function decodeFrame(bytes: Buffer, seq: number): Frame {
  const kind = KINDS[(bytes[1] ?? 0) - 1];
  if (bytes.length < HEADER_BYTES || bytes.readUInt32LE(2) !== crc32(bytes.subarray(6)))
    throw new TallyhouseError('damaged', `Message ${seq} of the stream is damaged, or is not Tallyhouse's.`);
  if (bytes[0] !== VERSION || kind === undefined) {
    const message = `Message ${seq} of the stream has version ${bytes[0]}, and this Tallyhouse reads ${VERSION}.`;
    throw new TallyhouseError('unsupported-format', `${message} Use a newer Tallyhouse.`);
  }
  const payloadAt = HEADER_BYTES + bytes.readUInt16LE(6);
  return {
    kind,
    term: bytes.toString('hex', 8, 16),
    priorTerm: bytes.toString('hex', 16, 24),
    index: Number(bytes.readBigUInt64LE(24)),
    piece: bytes.readUInt32LE(32),
    pieces: bytes.readUInt32LE(36),
    url: bytes.toString('utf8', HEADER_BYTES, payloadAt),
    payload: bytes.subarray(payloadAt),
  };
}

/** Each entry after its length, cut into payloads. */
export function cutGroup(entries: readonly Buffer[], payloadBytesMax: number): Buffer[] {
  const group = Buffer.concat(
    entries.flatMap((entry) => {
      const length = Buffer.alloc(4);
      length.writeUInt32LE(entry.length);
      return [length, entry];
    }),
  );
  return Array.from({ length: Math.ceil(group.length / payloadBytesMax) }, (_, at) =>
    group.subarray(at * payloadBytesMax, (at + 1) * payloadBytesMax),
  );
}

export function joinGroup(payloads: readonly Buffer[]): Buffer[] {
  // Not from the shared pool: the head keeps these bytes, and would keep the whole pool with them.
  const group = Buffer.allocUnsafeSlow(payloads.reduce((sum, { length }) => sum + length, 0));
  payloads.reduce((at, payload) => at + payload.copy(group, at), 0);
  const entries: Buffer[] = [];
  for (let at = 0; at < group.length; at += 4 + group.readUInt32LE(at))
    entries.push(group.subarray(at + 4, at + 4 + group.readUInt32LE(at)));
  return entries;
}
