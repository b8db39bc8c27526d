import { ByteWriter } from '../../base/model/byte-writer.js';

/** A slot has a name's hash, its start and length among the names, and its position among the values plus one. */
const SLOT_WORDS = 4;
/** A name that finds no slot in so many steps is not kept, so names that were made to collide only cost a string each. */
const PROBES_MAX = 8;

/**
 * Finds what a name stands for by its bytes, and makes a string only of a new one. It lies in flat arrays, since rows
 * name their namespaces in any order, and a Map of objects would miss the processor's cache several times for each.
 */
export class NameTable<Value> {
  readonly #lookUp: (name: string) => Value | undefined;
  readonly #names = new ByteWriter();
  readonly #values: Value[] = [];
  #slots = new Int32Array(4 * SLOT_WORDS);

  /** `lookUp` gives undefined for a name that is not valid. It may be asked about a name more than once. */
  constructor(lookUp: (name: string) => Value | undefined) {
    this.#lookUp = lookUp;
  }

  findAt(bytes: Buffer, start: number, length: number): Value | undefined {
    const hash = hashBytes(bytes, start, length);
    const slots = this.#slots;
    const names = this.#names.bytes;
    for (let probe = 0; probe < PROBES_MAX; probe++) {
      const slot = ((hash + probe) * SLOT_WORDS) & (slots.length - 1);
      const number = slots[slot + 3] as number;
      if (number === 0) return this.#add(slot, hash, bytes, start, length);
      if (slots[slot] !== hash || slots[slot + 2] !== length) continue;
      const nameStart = slots[slot + 1] as number;
      let same = 0;
      while (same < length && names[nameStart + same] === bytes[start + same]) same++;
      if (same === length) return this.#values[number - 1];
    }
    return this.#lookUp(bytes.toString('utf8', start, start + length));
  }

  #add(slot: number, hash: number, bytes: Buffer, start: number, length: number): Value | undefined {
    const value = this.#lookUp(bytes.toString('utf8', start, start + length));
    if (value === undefined) return undefined;
    const slots = this.#slots;
    slots[slot] = hash;
    slots[slot + 1] = this.#names.length;
    slots[slot + 2] = length;
    slots[slot + 3] = this.#values.push(value);
    this.#names.copy(bytes, start, length);
    if (2 * SLOT_WORDS * this.#values.length > slots.length) this.#grow();
    return value;
  }

  #grow(): void {
    const old = this.#slots;
    const slots = new Int32Array(4 * old.length);
    for (let from = 0; from < old.length; from += SLOT_WORDS) {
      for (let probe = 0; probe < PROBES_MAX && old[from + 3] !== 0; probe++) {
        const slot = (((old[from] as number) + probe) * SLOT_WORDS) & (slots.length - 1);
        if (slots[slot + 3] !== 0) continue;
        for (let word = 0; word < SLOT_WORDS; word++) slots[slot + word] = old[from + word] as number;
        break;
      }
    }
    this.#slots = slots;
  }
}

/** FNV-1a, with its high bits folded into 24. */
function hashBytes(bytes: Buffer, start: number, length: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = start; at < start + length; at++) hash = Math.imul(hash ^ (bytes[at] as number), 0x01000193);
  return (hash ^ (hash >>> 15)) & 0xffffff;
}
