import { isUtf8 } from 'node:buffer';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';

/** For each length up to 16, four masks: the top bits of that many bytes. */
const TOP_BITS = new Int32Array(
  Uint8Array.from({ length: 17 * 16 }, (_, at) => (at % 16 < at >> 4 ? 0x80 : 0)).buffer,
);

/** Steps through binary data, and refuses to step past its end. */
export class BinaryCursor {
  readonly bytes: Buffer;
  readonly view: DataView;
  readonly #noun: string;
  at = 0;
  /** Whether it was asked to step past the end. */
  isCutShort = false;

  constructor(bytes: Buffer, noun = 'binary batch') {
    this.#noun = noun;
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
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

  /** Whether those bytes are UTF-8. Most are short and ASCII, which takes no call and no loop to see. */
  isText(start: number, length: number): boolean {
    const { view } = this;
    let seen = length > 128 || start + length + 16 > this.bytes.length ? 1 : 0;
    for (let at = start, left = length; seen === 0 && left > 0; at += 16, left -= 16) {
      const masks = 4 * Math.min(left, 16);
      seen =
        (view.getInt32(at, true) & (TOP_BITS[masks] as number)) |
        (view.getInt32(at + 4, true) & (TOP_BITS[masks + 1] as number)) |
        (view.getInt32(at + 8, true) & (TOP_BITS[masks + 2] as number)) |
        (view.getInt32(at + 12, true) & (TOP_BITS[masks + 3] as number));
    }
    return seen === 0 || isUtf8(this.bytes.subarray(start, start + length));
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
