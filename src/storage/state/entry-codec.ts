/** An entry as bytes: its kind, its version and its time, then its body. See docs/format.md. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { slicedParse, slicedStringify } from '../../base/jobs/sliced-json.js';
import { atOnce, type Sliced } from '../../base/jobs/slices.js';
import { readUint64, writeUint64 } from '../../base/model/row-block.js';
import type { Blocks, Entry } from './entry.js';

/** A change that an older reader would misread takes a new version. Version 2 only adds fields to 1. */
const VERSION = 2;
const OLDEST_VERSION = 1;

/** A code is never reused. */
export const CODES: Readonly<Record<Entry['kind'], number>> = {
  rows: 1,
  namespace: 2,
  flush: 3,
  merge: 4,
  damage: 5,
  loss: 6,
  drop: 7,
  records: 8,
  note: 9,
  close: 10,
  erase: 11,
  purge: 12,
  rollup: 13,
  attach: 14,
  backfill: 15,
  void: 16,
  columns: 17,
};

const HEADER_BYTES = 10;
const BLOCK_HEADER_BYTES = 32;

const COPIED_BYTES_MAX = 4 * 1024 * 1024;

function bodyOf({ kind: _kind, time: _time, blocks: _blocks, ...body }: Entry): object {
  return body;
}

export function encodeEntry(entry: Entry): Buffer {
  return atOnce(encodeWith(entry, JSON.stringify(bodyOf(entry))));
}

/** Gives the same bytes as `encodeEntry`, and pauses for other work on the way. */
export function* slicedEncodeEntry(entry: Entry): Sliced<Buffer> {
  return yield* encodeWith(entry, yield* slicedStringify(bodyOf(entry)));
}

function* encodeWith(entry: Entry, body: string): Sliced<Buffer> {
  const { kind, time } = entry;
  const blocks = entry.blocks ?? [];
  const json = Buffer.from(body);
  const blockBytes = blocks.reduce((sum, block) => sum + BLOCK_HEADER_BYTES + block.data.length, 0);
  // Not from the shared pool: the head keeps these bytes, and would keep the whole pool with them.
  const bytes = Buffer.allocUnsafeSlow(HEADER_BYTES + 4 + json.length + blockBytes);
  bytes[0] = CODES[kind];
  bytes[1] = VERSION;
  let end = bytes.writeUInt32LE(json.length, writeUint64(bytes, 2, time));
  end += json.copy(bytes, end);
  for (const block of blocks) {
    end = bytes.writeUInt32LE(block.rows, bytes.writeUInt32LE(block.namespaceId, end));
    end = bytes.writeUInt32LE(block.timeMax - block.timeMin, writeUint64(bytes, end, block.timeMin));
    end = bytes.writeUInt32LE(block.data.length, writeUint64(bytes, end, block.slots));
    for (let start = 0; start < block.data.length; start += COPIED_BYTES_MAX) {
      end += block.data.copy(bytes, end, start, Math.min(start + COPIED_BYTES_MAX, block.data.length));
      yield;
    }
  }
  return bytes;
}

/** The blocks of the result are views of `bytes`. */
export function decodeEntry(bytes: Buffer): Entry {
  const kind = decodeKind(bytes);
  return atOnce(
    decodeWith(bytes, kind, JSON.parse(bytes.toString('utf8', HEADER_BYTES + 4, endOfJson(bytes)))),
  );
}

export function* slicedDecodeEntry(bytes: Buffer): Sliced<Entry> {
  const kind = decodeKind(bytes);
  const body = yield* slicedParse(bytes.subarray(HEADER_BYTES + 4, endOfJson(bytes)));
  return yield* decodeWith(bytes, kind, body as object);
}

const endOfJson = (bytes: Buffer): number => HEADER_BYTES + 4 + bytes.readUInt32LE(HEADER_BYTES);

function decodeKind(bytes: Buffer): Entry['kind'] {
  const [kind] = Object.entries(CODES).find(([, code]) => code === bytes[0]) ?? [];
  const version = bytes[1] ?? 0;
  if (kind === undefined || version < OLDEST_VERSION || version > VERSION) {
    throw new TallyhouseError(
      'unsupported-format',
      `The log has an entry of kind ${bytes[0]}, version ${bytes[1]}, which this Tallyhouse does not know. ` +
        'Use a newer Tallyhouse.',
    );
  }
  return kind as Entry['kind'];
}

function* decodeWith(bytes: Buffer, kind: Entry['kind'], body: object): Sliced<Entry> {
  const jsonEnd = endOfJson(bytes);
  const entry = { ...body, ...(bytes[1] === 1 && { isFormat1: true }), kind, time: readUint64(bytes, 2) };
  if (kind !== 'rows' && jsonEnd >= bytes.length) return entry as Entry;
  return { ...entry, blocks: yield* decodeBlocks(bytes, jsonEnd) } as Entry;
}

function* decodeBlocks(bytes: Buffer, from: number): Sliced<Blocks> {
  const blocks: Blocks[number][] = [];
  for (let at = from; at < bytes.length; ) {
    const timeMin = readUint64(bytes, at + 8);
    const start = at + BLOCK_HEADER_BYTES;
    const end = start + bytes.readUInt32LE(at + 28);
    blocks.push({
      namespaceId: bytes.readUInt32LE(at),
      rows: bytes.readUInt32LE(at + 4),
      timeMin,
      timeMax: timeMin + bytes.readUInt32LE(at + 16),
      slots: readUint64(bytes, at + 20),
      data: bytes.subarray(start, end),
    });
    at = end;
    yield;
  }
  return blocks;
}
