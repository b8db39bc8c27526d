/** Finds what a name stands for by its bytes, and makes a string only of a new one. A valid name must be ASCII. */
export class NameTable<Value> {
  readonly #lookUp: (name: string) => Value | undefined;
  readonly #byHash = new Map<number, { readonly name: string; readonly value: Value }>();

  /** `lookUp` gives undefined for a name that is not valid. It may be asked about a name more than once. */
  constructor(lookUp: (name: string) => Value | undefined) {
    this.#lookUp = lookUp;
  }

  findAt(bytes: Buffer, start: number, length: number): Value | undefined {
    const hash = hashBytes(bytes, start, length);
    const seen = this.#byHash.get(hash);
    if (seen !== undefined && isNameAt(seen.name, bytes, start, length)) return seen.value;
    const name = bytes.toString('utf8', start, start + length);
    const value = this.#lookUp(name);
    if (value !== undefined) this.#byHash.set(hash, { name, value });
    return value;
  }
}

/** FNV-1a, cut to a small integer. */
function hashBytes(bytes: Buffer, start: number, length: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = start; at < start + length; at++) hash = Math.imul(hash ^ (bytes[at] as number), 0x01000193);
  return hash >>> 2;
}

function isNameAt(name: string, bytes: Buffer, start: number, length: number): boolean {
  if (name.length !== length) return false;
  for (let at = 0; at < length; at++) if (name.charCodeAt(at) !== bytes[start + at]) return false;
  return true;
}
