import { shown } from '../errors/wording.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, hasFixedMeaning, type Slot } from '../events/columns.js';
import { isFreeSlot } from '../events/schema.js';
import { hasSlot, unionOfSlots } from '../events/slot-set.js';
import type { TableColumns } from '../sql/resolve-columns.js';
import type { Namespace } from '../state/namespace.js';

/** Listing names costs a pass over the namespaces for each. Those past this many still work when used. */
const NAMES_LISTED_MAX = 256;

const STAR_COLUMNS: readonly (readonly [string, string])[] = [
  ['namespace', 'String'],
  ['index1', 'String'],
  ['timestamp', 'DateTime'],
  ...BLOB_SLOTS.map((slot) => [slot, 'String'] as const),
  ...DOUBLE_SLOTS.map((slot) => [slot, 'Float64'] as const),
  ['_sample_interval', 'UInt32'],
  ['event_id', 'String'],
];

/** The columns that every table has, and their types. */
export const BUILT_IN_COLUMNS: ReadonlyMap<string, string> = new Map([
  ...STAR_COLUMNS,
  ['dataset', 'String'],
  ['_timestamp_ms', 'DateTime64(3)'],
  ['_seq', 'UInt64'],
  ['_received', 'DateTime64(3)'],
]);

export function builtInColumnOf(name: string): string | undefined {
  if (name === 'dataset') return 'namespace';
  return BUILT_IN_COLUMNS.has(name) ? name : undefined;
}

/** The slots that these namespaces call `name`. */
export function slotsNamed(namespaces: readonly Namespace[], name: string): Slot[] {
  return [...new Set(namespaces.map((namespace) => namespace.columns.get(name)))].filter(
    (slot) => slot !== undefined,
  );
}

/** The columns of one namespace, or of several read as one table: a name holds where they agree on it. */
export class TableSchema implements TableColumns {
  readonly #find: () => readonly Namespace[];
  readonly #isLenient: boolean;
  readonly #slots = new Map<string, Slot | undefined>();
  #found: readonly Namespace[] | undefined;
  #star: readonly string[] | undefined;

  private constructor(find: () => readonly Namespace[], isLenient: boolean) {
    this.#find = find;
    this.#isLenient = isLenient;
  }

  static of(namespaces: readonly Namespace[]): TableSchema {
    return new TableSchema(() => namespaces, false);
  }

  /** For a table that reads no rows, where any namespace's name will do. They are found only if needed. */
  static ofAny(find: () => readonly Namespace[]): TableSchema {
    return new TableSchema(find, true);
  }

  get #namespaces(): readonly Namespace[] {
    this.#found ??= this.#find();
    return this.#found;
  }

  /** The built-in column that `name` stands for. */
  columnOf(name: string): string | undefined {
    return builtInColumnOf(name) ?? this.#slotOf(name);
  }

  has(name: string): boolean {
    return this.columnOf(name) !== undefined;
  }

  names(): string[] {
    return [...this.#ownNames(), ...BUILT_IN_COLUMNS.keys()];
  }

  /** The standard columns. Once there are names, slots go by them, and those never used are left out. */
  star(): readonly string[] {
    this.#star ??= this.#starColumns();
    return this.#star;
  }

  explainMissing(name: string): string | undefined {
    const owner = this.#namespaces.find((namespace) => namespace.columns.has(name));
    const slot = owner?.columns.get(name);
    const other = slot && this.#dissenter(name, slot);
    if (owner === undefined || other === undefined) return undefined;
    const otherSlot = other.columns.get(name);
    const otherView =
      otherSlot === undefined ? `${other.name} has no such column` : `${otherSlot} in ${other.name}`;
    return (
      `The namespaces disagree on ${shown(name)}: it is ${slot} in ${owner.name}, but ${otherView}. ` +
      'Choose namespaces that agree, with WHERE namespace IN (…), or name the slot.'
    );
  }

  #ownNames(): string[] {
    const names = new Set<string>();
    for (const namespace of this.#namespaces) for (const name of namespace.columns.keys()) names.add(name);
    return [...names].slice(0, NAMES_LISTED_MAX).filter((name) => this.#slotOf(name) !== undefined);
  }

  #slotOf(name: string): Slot | undefined {
    if (!this.#slots.has(name)) {
      const slot = this.#namespaces.find((namespace) => namespace.columns.has(name))?.columns.get(name);
      const isAgreed = slot !== undefined && (this.#isLenient || this.#dissenter(name, slot) === undefined);
      this.#slots.set(name, isAgreed ? slot : undefined);
    }
    return this.#slots.get(name);
  }

  /** A namespace without the name still agrees if the slot cannot mean anything else there. */
  #dissenter(name: string, slot: Slot): Namespace | undefined {
    return this.#namespaces.find((namespace) => {
      const own = namespace.columns.get(name);
      return own === undefined ? !hasFixedMeaning(slot) && !isFreeSlot(namespace, slot) : own !== slot;
    });
  }

  #starColumns(): string[] {
    const standard = STAR_COLUMNS.map(([name]) => name);
    const names = this.#isLenient ? [] : this.#ownNames();
    if (names.length === 0) return standard;
    const used = this.#namespaces.reduce((slots, namespace) => unionOfSlots(slots, namespace.usedSlots), 0);
    return standard.flatMap((column) => {
      const name = names.find((candidate) => this.#slotOf(candidate) === column);
      const isUnused = /^(blob|double)/.test(column) && !hasSlot(used, column as Slot);
      return name ?? (isUnused ? [] : column);
    });
  }
}
