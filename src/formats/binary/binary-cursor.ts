import { isUtf8 } from 'node:buffer';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { ByteSource } from '../../base/model/byte-source.js';

/** The nearest double, without the cost of a BigInt. */
export const int64At = (view: DataView, at: number): number =>
  view.getInt32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);

/** Steps through binary data, and refuses to step past its end. */
export class BinaryCursor {
  readonly source: ByteSource;
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly #noun: string;
  at = 0;
  /** Whether it was asked to step past the end. */
  isCutShort = false;

  constructor(bytes: Buffer, noun = 'binary batch') {
    this.#noun = noun;
    this.bytes = bytes;
    this.source = new ByteSource(bytes);
    this.view = this.source.view;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    const { at } = this;
    if (length > this.bytes.length - at) {
      this.isCutShort = true;
      throw this.broken('it ends too soon');
    }
    this.at = at + length;
    return at;
  }

  /** Unsigned LEB128, of up to four bytes. */
  varint(): number {
    const first = this.bytes[this.skip(1)] as number;
    return first < 0x80 ? first : this.#restOfVarint(first & 0x7f);
  }

  #restOfVarint(lowBits: number): number {
    let value = lowBits;
    for (let shift = 7; shift < 28; shift += 7) {
      const byte = this.bytes[this.skip(1)] as number;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw this.broken('a count is too large');
  }

  /** Undefined if it is not UTF-8. */
  text(): string | undefined {
    const text = this.bytes.subarray(this.skip(this.varint()), this.at);
    return isUtf8(text) ? text.toString() : undefined;
  }

  name(): string {
    const name = this.text();
    if (name === undefined) throw this.broken('a name is not valid UTF-8');
    return name;
  }

  broken(reason: string): TallyhouseError {
    return new TallyhouseError(
      'invalid-argument',
      `The ${this.#noun} is broken at byte ${this.at}: ${reason}.`,
    );
  }
}
