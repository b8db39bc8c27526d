/** One message of a cluster's stream. See docs/format.md. */

import { crc32 } from 'node:zlib';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

/** In version 1 a group's entries are not compressed. */
export const FRAME_VERSION = 2;
/** A term starts with a `claim`, and may end with a `farewell`. A `beat` shows that its leader lives. */
const KINDS = ['claim', 'beat', 'piece', 'farewell'] as const;
export const TERM_BYTES = 8;
export const NO_TERM: string = '00'.repeat(TERM_BYTES);
const HEADER_BYTES = 40;

export interface Frame {
  readonly version: number;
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
  header[0] = frame.version;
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
  const version = bytes[0] ?? 0;
  const kind = KINDS[(bytes[1] ?? 0) - 1];
  if (bytes.length < HEADER_BYTES || bytes.readUInt32LE(2) !== crc32(bytes.subarray(6)))
    throw new TallyhouseError('damaged', `Message ${seq} of the stream is damaged, or is not Tallyhouse's.`);
  if (version > FRAME_VERSION || kind === undefined) {
    const message = `Message ${seq} of the stream has version ${version}, and this Tallyhouse reads ${FRAME_VERSION}.`;
    throw new TallyhouseError('unsupported-format', `${message} Use a newer Tallyhouse.`);
  }
  const payloadAt = HEADER_BYTES + bytes.readUInt16LE(6);
  return {
    version,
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
