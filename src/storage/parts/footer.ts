/**
 * Parquet checks its pages, but not what follows them: the page indexes and the file's metadata. Here all of that is the
 * *footer*. A flipped bit in it can rename a column or hide rows, and the engine would answer without a word.
 */

import { crc32 } from 'node:zlib';
import { type Measure, measureFile } from '../../base/host/copy-files.js';
import type { Disk } from '../../base/host/host.js';

/** A file up to this size is checked whole, which costs no more than opening it. */
export const WHOLE_CHECK_BYTES_MAX = 32 * 1024;

/** A file ends in the length of its metadata, and "PAR1". */
const TRAILER_BYTES = 8;

/** The ids of the fields that lead from the metadata, through its row groups and their columns, to a page index. */
const ROW_GROUPS = 4;
const COLUMNS = 1;
const OFFSET_INDEX_START = 4;
const COLUMN_INDEX_START = 6;

/** The types of Thrift's compact protocol. */
const TYPE = {
  true: 1,
  false: 2,
  byte: 3,
  i16: 4,
  i32: 5,
  i64: 6,
  double: 7,
  binary: 8,
  list: 9,
  struct: 12,
} as const;

/** Reads so many bytes from the end of one file. */
type ReadEnd = (bytes: number) => Promise<Buffer>;

/** The checksums of a new part. */
export async function measurePart(disk: Disk, path: string): Promise<Measure & { footer?: Measure }> {
  const whole = await measureFile(disk, path);
  if (whole.bytes <= WHOLE_CHECK_BYTES_MAX) return whole;
  const readEnd: ReadEnd = (bytes) => disk.readRange(path, whole.bytes - bytes, bytes);
  return { ...whole, footer: await measureFooter(whole.bytes, readEnd) };
}

/** Only for a file that is known to be sound. */
export async function measureFooter(fileBytes: number, readEnd: ReadEnd): Promise<Measure> {
  const metadataBytes = (await readEnd(TRAILER_BYTES)).readUInt32LE() + TRAILER_BYTES;
  const metadata = new ThriftReader(await readEnd(metadataBytes));
  let start = fileBytes - metadataBytes;
  metadata.forEachStructIn(ROW_GROUPS, () =>
    metadata.forEachStructIn(COLUMNS, () =>
      metadata.readStruct((id, type) => {
        if (id !== OFFSET_INDEX_START && id !== COLUMN_INDEX_START) return metadata.skip(type);
        start = Math.min(start, metadata.readInteger());
      }),
    ),
  );
  const footer = await readEnd(fileBytes - start);
  return { bytes: footer.length, crc32: crc32(footer) };
}

/** As much of Thrift's compact protocol as Parquet's metadata uses. */
class ThriftReader {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** `onField` must read or skip the field's value. */
  readStruct(onField: (id: number, type: number) => void): void {
    let id = 0;
    for (let header = this.#readByte(); header !== 0; header = this.#readByte()) {
      const step = header >> 4;
      id = step === 0 ? this.readInteger() : id + step;
      onField(id, header & 15);
    }
  }

  /** Reads a struct. `readItem` must read each struct of the list in one of its fields. */
  forEachStructIn(fieldId: number, readItem: () => void): void {
    this.readStruct((id, type) => (id === fieldId ? this.#readList(readItem) : this.skip(type)));
  }

  /** One that is not negative. The lowest bit is the sign. */
  readInteger(): number {
    return this.#readVarint() / 2;
  }

  skip(type: number): void {
    switch (type) {
      case TYPE.true:
      case TYPE.false:
        break;
      case TYPE.byte:
        this.#at += 1;
        break;
      case TYPE.i16:
      case TYPE.i32:
      case TYPE.i64:
        this.#readVarint();
        break;
      case TYPE.double:
        this.#at += 8;
        break;
      case TYPE.binary: {
        const length = this.#readVarint();
        this.#at += length;
        break;
      }
      case TYPE.list:
        // A boolean in a list takes a byte, while in a struct its field's header holds it.
        this.#readList((itemType) => this.skip(Math.max(itemType, TYPE.byte)));
        break;
      case TYPE.struct:
        this.readStruct((_, fieldType) => this.skip(fieldType));
        break;
      default:
        throw new Error(`A part's metadata has a value of the unknown type ${type}`);
    }
  }

  #readList(readItem: (type: number) => void): void {
    const header = this.#readByte();
    const length = header >> 4 === 15 ? this.#readVarint() : header >> 4;
    for (let item = 0; item < length; item++) readItem(header & 15);
  }

  #readVarint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.#readByte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  #readByte(): number {
    return this.#bytes.readUInt8(this.#at++);
  }
}
