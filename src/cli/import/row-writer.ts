import type { Slot } from '../../base/model/columns.js';
import { timeText } from '../../base/model/time.js';
import {
  BINARY_MAGIC,
  BINARY_VERSION,
  ByteWriter,
  NUMBER_COLUMN,
  TEXT_COLUMN,
} from '../../formats/binary/binary-format.js';

export type Destination = Slot | '_sample_interval';
/** Undefined is unset. A time is in milliseconds. */
export type Value = string | number | undefined;

/** The store would read a smaller number as seconds, so an earlier time is sent as text. */
const EPOCH_MS_MIN = 1e11;

export const holdsNumbers = (slot: Destination): boolean =>
  slot.startsWith('double') || slot === '_sample_interval';

/** Writes checked rows as a binary batch. Unlike `encodeBinaryBatch`, it needs no object for each. */
export class RowWriter {
  rows = 0;
  readonly #slots: readonly Destination[];
  readonly #timeAt: number;
  readonly #namespaces = new Map<string, number>();
  readonly #out = new ByteWriter();

  constructor(slots: readonly Destination[]) {
    this.#slots = slots;
    this.#timeAt = slots.indexOf('timestamp');
  }

  get bytes(): number {
    return this.#out.length;
  }

  /** Without a namespace, the row goes to that of the write. */
  add(values: readonly Value[], namespace?: string): void {
    const out = this.#out;
    const width = this.#slots.length;
    if (namespace !== undefined && !this.#namespaces.has(namespace))
      this.#namespaces.set(namespace, this.#namespaces.size + 1);
    out.varint(namespace === undefined ? 0 : (this.#namespaces.get(namespace) as number));
    const presence = out.skip((width + 8) >> 3);
    const time = values[this.#timeAt] as number | undefined;
    const isEarly = time !== undefined && time < EPOCH_MS_MIN;
    // The column after the last holds an early time as text.
    for (let at = 0; at <= width; at++) {
      let value = values[at];
      if (isEarly) value = at === width ? timeText(time) : at === this.#timeAt ? undefined : value;
      if (value === undefined) continue;
      (out.bytes[presence + (at >> 3)] as number) |= 1 << (at & 7);
      if (typeof value === 'number') out.number(value);
      else out.text(value);
    }
    this.rows++;
  }

  finish(): Uint8Array {
    const head = new ByteWriter();
    head.bytes.set([...BINARY_MAGIC, BINARY_VERSION], head.skip(BINARY_MAGIC.length + 1));
    head.varint(this.#slots.length + 1);
    for (const slot of this.#slots) {
      head.varint(slot === 'timestamp' || holdsNumbers(slot) ? NUMBER_COLUMN : TEXT_COLUMN);
      head.text(slot);
    }
    head.varint(TEXT_COLUMN);
    head.text('timestamp');
    head.varint(this.#namespaces.size);
    for (const name of this.#namespaces.keys()) head.text(name);
    head.varint(this.rows);
    return Buffer.concat([head, this.#out].map(({ bytes, length }) => bytes.subarray(0, length)));
  }
}
