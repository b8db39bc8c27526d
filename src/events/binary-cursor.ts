import { isUtf8 } from 'node:buffer';
import { TallyhouseError } from '../errors/tallyhouse-error.js';

/** Steps through a binary batch, and refuses to step past its end. */
export class BinaryCursor {
  readonly bytes: Buffer;
  readonly view: DataView;
  at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    const { at } = this;
    if (length > this.bytes.length - at) throw this.broken('it ends too soon');
    this.at = at + length;
    return at;
  }

  /** Unsigned LEB128, of up to four bytes. */
  varint(): number {
    let value = 0;
    for (let shift = 0; shift < 28; shift += 7) {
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
      `The binary batch is broken at byte ${this.at}: ${reason}.`,
    );
  }
}
