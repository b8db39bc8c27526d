import { isUtf8 } from 'node:buffer';

/** For each length up to 16, four masks: the top bits of that many bytes. */
const TOP_BITS = new Int32Array(
  Uint8Array.from({ length: 17 * 16 }, (_, at) => (at % 16 < at >> 4 ? 0x80 : 0)).buffer,
);

/**
 * Looks at four bytes at once, for one that is `first`, `second` or less than `least`. Each of those is an ASCII byte, four
 * times over. Returns how many bytes come before it, or 4. Subtracting borrows from a byte only if it is less than what is taken.
 */
export function countUntilStop(word: number, first: number, second: number, least: number): number {
  const borrows = ((word ^ first) - 0x01010101) | ((word ^ second) - 0x01010101) | (word - least);
  const stops = borrows & ~word & 0x80808080;
  return stops === 0 ? 4 : (31 - Math.clz32(stops & -stops)) >> 3;
}

/** Bytes in which texts lie, with a view that reads four of them at a time. */
export class ByteSource {
  readonly bytes: Buffer;
  readonly view: DataView;

  constructor({ buffer, byteOffset, byteLength }: ArrayBufferView) {
    this.bytes = Buffer.from(buffer, byteOffset, byteLength);
    this.view = new DataView(buffer, byteOffset, byteLength);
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

  text(start: number, length: number): string {
    return this.bytes.toString('utf8', start, start + length);
  }
}
