import { shown } from '../../base/errors/wording.js';
import { WRITABLE_COLUMNS } from '../../base/model/clickhouse-insert.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, hasFixedMeaning, type Slot } from '../../base/model/columns.js';
import { isFreeSlot } from '../../base/model/schema.js';
import { hasSlot, unionOfSlots } from '../../base/model/slot-set.js';
import type { Namespace } from '../../storage/state/namespace.js';
import type { Budget } from '../sql/budget.js';
import type { TableColumns } from '../sql/resolve-columns.js';
import type { StatementContext } from './statement-context.js';

/** Listing names costs a pass over the namespaces for each. Those past this many still work when used. */
const NAMES_LISTED_MAX = 256;
/** What it costs to look for a name in one namespace. */
const LOOKUP_STEPS = 1 / 8;

const ANALYTICS_ENGINE_STAR = [
  'dataset',
  'timestamp',
  '_sample_interval',
  'index1',
  ...BLOB_SLOTS,
  ...DOUBLE_SLOTS,
];

/** The columns that every table has, and their types. */
export const BUILT_IN_COLUMNS: ReadonlyMap<string, string> = new Map([
  ...WRITABLE_COLUMNS,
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
export function slotsNamed(namespaces: readonly Namespace[], name: string, budget: Budget): Slot[] {
  budget.spend(namespaces.length * LOOKUP_STEPS);
  return [...new Set(namespaces.map((namespace) => namespace.columns.get(name)))].filter(
    (slot) => slot !== undefined,
  );
}

export interface DescribedColumn {
  readonly name: string;
  readonly type: string;
  readonly kind: '' | 'ALIAS' | 'MATERIALIZED';
  readonly expression: string;
  /** The slot of a named column. */
  readonly comment: string;
}

/** The columns of one namespace, or of several read as one table: a name holds where they agree on it. */
export class TableSchema implements TableColumns {
  readonly #find: () => readonly Namespace[];
  readonly #isLenient: boolean;
  readonly #context: StatementContext;
  readonly #slots = new Map<string, Slot | undefined>();
  #found: readonly Namespace[] | undefined;
  #star: readonly string[] | undefined;

  private constructor(find: () => readonly Namespace[], isLenient: boolean, context: StatementContext) {
    this.#context = context;
    this.#find = find;
    this.#isLenient = isLenient;
  }

  static of(namespaces: readonly Namespace[], context: StatementContext): TableSchema {
    return new TableSchema(() => namespaces, false, context);
  }

  /** For a table that reads no rows, so a column name from any namespace will do. `find` is called only if needed. */
  static ofAny(find: () => readonly Namespace[], context: StatementContext): TableSchema {
    return new TableSchema(find, true, context);
  }

  get #namespaces(): readonly Namespace[] {
    this.#found ??= this.#find();
    return this.#found;
  }

  /** The built-in column that `name` stands for. */
  columnOf(name: string): string | undefined {
    // `_seq` is an index of the log, so its gaps would tell a tenant how much the others write.
    if (name === '_seq' && !this.#context.visible.actor.admin) return undefined;
    // It is for meters, and no list of columns shows it.
    if (name === '_counted_by') return this.#context.visible.actor.admin ? name : undefined;
    return builtInColumnOf(name) ?? this.#slotOf(name);
  }

  has(name: string): boolean {
    return this.columnOf(name) !== undefined;
  }

  names(): string[] {
    return [...this.#userNames(), ...BUILT_IN_COLUMNS.keys()].filter((name) => this.has(name));
  }

  /**
   * The columns as ClickHouse's DESCRIBE lists them. Its clients insert into every column whose kind is empty, so each slot
   * has exactly one such. If `blob1` is named `path`, then `path` is that column, and `blob1` is listed as its ALIAS.
   */
  described(): DescribedColumn[] {
    const names = this.names();
    const plain = new Map(
      [...WRITABLE_COLUMNS.keys()].map((slot) => [
        slot,
        names.find((name) => this.columnOf(name) === slot) as string,
      ]),
    );
    const first = [...plain.values()];
    return [...first, ...names.filter((name) => !first.includes(name))].map((name) => {
      const column = this.columnOf(name) as string;
      const type = BUILT_IN_COLUMNS.get(column) as string;
      const same = plain.get(column);
      if (same === name)
        return { name, type, kind: '', expression: '', comment: name === column ? '' : column };
      return {
        name,
        type,
        kind: same === undefined ? 'MATERIALIZED' : 'ALIAS',
        expression: same ?? '',
        comment: '',
      };
    });
  }

  /** The standard columns. Once there are names, slots go by them, and those never used are left out. */
  star(): readonly string[] {
    this.#star ??= this.#context.dialect === 'analytics-engine' ? ANALYTICS_ENGINE_STAR : this.#starColumns();
    return this.#star;
  }

  explainMissing(name: string): string | undefined {
    if (name === '_seq') return 'Only an admin may read _seq.';
    const owner = this.#first((namespace) => namespace.columns.has(name));
    const slot = owner?.columns.get(name);
    const other = slot && this.#findDisagreeing(name, slot);
    if (owner === undefined || other === undefined) return undefined;
    const otherSlot = other.columns.get(name);
    const otherView =
      otherSlot === undefined ? `${other.name} has no such column` : `${otherSlot} in ${other.name}`;
    return (
      `The namespaces disagree on ${shown(name)}: it is ${slot} in ${owner.name}, but ${otherView}. ` +
      'Choose namespaces that agree, with WHERE namespace IN (…), or name the slot.'
    );
  }

  #first(test: (namespace: Namespace) => boolean): Namespace | undefined {
    const position = this.#namespaces.findIndex(test);
    this.#context.budget.spend((position < 0 ? this.#namespaces.length : position) * LOOKUP_STEPS);
    return this.#namespaces[position];
  }

  #userNames(): string[] {
    const names = new Set<string>();
    for (const { columns } of this.#namespaces) {
      this.#context.budget.spend(columns.size * LOOKUP_STEPS);
      for (const name of columns.keys()) names.add(name);
    }
    return [...names].slice(0, NAMES_LISTED_MAX).filter((name) => this.#slotOf(name) !== undefined);
  }

  #slotOf(name: string): Slot | undefined {
    if (!this.#slots.has(name)) {
      const slot = this.#first((namespace) => namespace.columns.has(name))?.columns.get(name);
      const isAgreed =
        slot !== undefined && (this.#isLenient || this.#findDisagreeing(name, slot) === undefined);
      this.#slots.set(name, isAgreed ? slot : undefined);
    }
    return this.#slots.get(name);
  }

  /** Finds a namespace in which `name` is not `slot`. One without the name still agrees, if the slot has no other meaning there. */
  #findDisagreeing(name: string, slot: Slot): Namespace | undefined {
    return this.#first((namespace) => {
      const slotThere = namespace.columns.get(name);
      return slotThere === undefined
        ? !hasFixedMeaning(slot) && !isFreeSlot(namespace, slot)
        : slotThere !== slot;
    });
  }

  #starColumns(): string[] {
    const standard = [...WRITABLE_COLUMNS.keys()];
    const names = this.#isLenient ? [] : this.#userNames();
    if (names.length === 0) return standard;
    const used = this.#namespaces.reduce((slots, namespace) => unionOfSlots(slots, namespace.usedSlots), 0);
    return standard.flatMap((column) => {
      const name = names.find((candidate) => this.#slotOf(candidate) === column);
      const isUnused = /^(blob|double)/.test(column) && !hasSlot(used, column as Slot);
      return name ?? (isUnused ? [] : column);
    });
  }
}
