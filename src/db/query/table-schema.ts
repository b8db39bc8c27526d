import { shown } from '../../base/errors/wording.js';
import { findWritersType, WRITABLE_COLUMNS } from '../../base/model/clickhouse-insert.js';
import { parseTypedSlot } from '../../base/model/column-types.js';
import {
  type AnySlot,
  BLOB_SLOTS,
  DOUBLE_SLOTS,
  hasFixedMeaning,
  isSlot,
  type Slot,
} from '../../base/model/columns.js';
import {
  COLUMN_NAMES_MAX,
  describeSlot,
  EMPTY_SCHEMA,
  isAutomatic,
  isFreeSlot,
  nameOfSlot,
} from '../../base/model/schema.js';
import { hasSlot } from '../../base/model/slot-set.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { isUntrusted } from '../access/actor.js';
import type { Budget } from '../sql/budget.js';
import type { TableColumns } from '../sql/resolve-columns.js';
import { AMOUNT_TYPE } from '../sql/views.js';
import { isAmountColumn } from './amount-columns.js';
import { columnOfSlot, findNamedColumn, type NamedColumn, type TypeClash } from './named-column.js';
import type { StatementContext } from './statement-context.js';

/** Listing names costs a pass over the namespaces for each. Those past this many still work when used. */
const NAMES_LISTED_MAX: number = COLUMN_NAMES_MAX;
/** `_missing.seats` is 1 in the rows that lack `seats`. It is for meters and exports, and no list of columns shows it. */
export const MISSING_PREFIX = '_missing.';
/** `_slot.integer3` is the column in the typed slot `_integer3`, whatever its name is by now. It is for meters too. */
const SLOT_PREFIX = '_slot.';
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

/** What an admin's SQL calls a slot. */
export const nameForSlot = (slot: AnySlot): string => (isSlot(slot) ? slot : SLOT_PREFIX + slot.slice(1));

/** The slots that these namespaces call `name`. */
export function slotsNamed(namespaces: readonly Namespace[], name: string, budget: Budget): AnySlot[] {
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

/**
 * The columns of one namespace, or of several read as one table. A slot's name holds where they agree on its slot, and an
 * automatic or declared column where they agree on its type.
 */
export class TableSchema implements TableColumns {
  readonly #find: () => readonly Namespace[];
  readonly #isLenient: boolean;
  readonly #context: StatementContext;
  readonly #slots = new Map<string, Slot | undefined>();
  readonly #named = new Map<string, NamedColumn | TypeClash | undefined>();
  readonly #slotColumns = new Map<string, NamedColumn | undefined>();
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

  /** The built-in column that `name` stands for, or `name` itself for an automatic or declared column. */
  columnOf(name: string): string | undefined {
    const source = this.sourceOf(name);
    return typeof source === 'object' ? name : source;
  }

  sourceOf(name: string): string | NamedColumn | undefined {
    if (name.startsWith(MISSING_PREFIX)) return this.#missingOf(name.slice(MISSING_PREFIX.length));
    if (name.startsWith(SLOT_PREFIX)) return this.#typedSlotOf(`_${name.slice(SLOT_PREFIX.length)}`);
    // `_seq` is an index of the log, so its gaps would tell a tenant how much the others write.
    if (name === '_seq' && !this.#context.visible.actor.admin) return undefined;
    // It is for meters, and no list of columns shows it.
    if (name === '_counted_by') return this.#context.visible.actor.admin ? name : undefined;
    const builtIn = builtInColumnOf(name);
    if (builtIn !== undefined) return builtIn;
    const named = this.#namedColumnOf(name);
    if (named === undefined) return this.#slotOf(name);
    return 'clash' in named ? undefined : named;
  }

  has(name: string): boolean {
    return this.sourceOf(name) !== undefined;
  }

  names(): string[] {
    return [...this.#userNames(), ...BUILT_IN_COLUMNS.keys()].filter((name) => this.has(name));
  }

  /**
   * Every name, as DESCRIBE TABLE lists them. ClickHouse's clients insert into every column whose kind is empty, so each slot
   * has exactly one such. If `blob1` is named `path`, then `path` is that column, and `blob1` is listed as its ALIAS.
   */
  described(): DescribedColumn[] {
    const names = this.names();
    const plain = new Map<string, string>();
    for (const name of names) {
      const slot = this.#standardSlotOf(name);
      if (slot !== undefined && WRITABLE_COLUMNS.has(slot) && !plain.has(slot)) plain.set(slot, name);
    }
    // A slot that an automatic column has left, or holds in only some namespaces, takes no values of its own.
    for (const [slot, name] of plain)
      if (name === slot && this.#first(({ types }) => types?.[slot] !== undefined)) plain.delete(slot);
    const first = [...WRITABLE_COLUMNS.keys()].flatMap((slot) => plain.get(slot) ?? []);
    const isTypedOnly = (name: string): boolean => this.#standardSlotOf(name) === undefined;
    return [...new Set([...first, ...names.filter(isTypedOnly), ...names])].map((name) => {
      const column = this.#describe(name);
      const slot = this.#standardSlotOf(name);
      const same = slot === undefined ? name : plain.get(slot);
      if (same === name) return { ...column, type: this.#findWritersType(name) ?? column.type };
      return {
        ...column,
        kind: same === undefined ? 'MATERIALIZED' : 'ALIAS',
        expression: same ?? '',
        comment: '',
      };
    });
  }

  /** The columns of `*`. Analytics Engine's `*` has slots in place of their names, so there it is every name. */
  shown(): DescribedColumn[] {
    if (this.#context.dialect === 'analytics-engine') return this.described();
    return this.star().map((name) => this.#describe(name));
  }

  #findWritersType(name: string): string | undefined {
    const [only, other] = this.#namespaces;
    const isOfOneTable = this.#context.dialect === 'clickhouse' && only !== undefined && other === undefined;
    return isOfOneTable ? findWritersType(only, name) : undefined;
  }

  #describe(name: string): DescribedColumn {
    const source = this.sourceOf(name) as string | NamedColumn;
    const storedType = typeof source === 'string' ? (BUILT_IN_COLUMNS.get(source) as string) : source.sqlType;
    const type = isAmountColumn(this.#namespaces, name) ? AMOUNT_TYPE : storedType;
    const slot = this.#standardSlotOf(name);
    return { name, type, kind: '', expression: '', comment: name === slot ? '' : (slot ?? '') };
  }

  /** The standard columns. Once there are names, slots go by them, and those never used are left out. */
  star(): readonly string[] {
    this.#star ??=
      this.#context.dialect === 'analytics-engine' ? this.#analyticsEngineStar() : this.#starColumns();
    return this.#star;
  }

  /** Cloudflare's columns, and after them those that no slot shows. */
  #analyticsEngineStar(): string[] {
    const names = this.#isLenient ? [] : this.#userNames();
    return [...ANALYTICS_ENGINE_STAR, ...names.filter((name) => this.#standardSlotOf(name) === undefined)];
  }

  explainMissing(name: string): string | undefined {
    if (name === '_seq') return 'Only an admin may read _seq.';
    const named = this.#namedColumnOf(name);
    if (named !== undefined && 'clash' in named) {
      const [one, another] = named.clash.map(
        (namespace) =>
          `${describeSlot(namespace, namespace.columns.get(name) as AnySlot)} in ${namespace.name}`,
      );
      return (
        `The namespaces disagree on ${shown(name)}: it is ${one}, but ${another}. ` +
        'Choose namespaces that agree, with WHERE namespace IN (…).'
      );
    }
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

  /**
   * The names that lists, `*` and suggestions show. An automatic column may be named by another customer's key, so a
   * customer's own token is not told of it, though it can read its own values there by that name.
   */
  #userNames(): string[] {
    const { visible, budget, mentions } = this.#context;
    const hidesAutomatic = isUntrusted(visible.actor);
    const names = new Set<string>();
    for (const namespace of this.#namespaces) {
      budget.spend(namespace.columns.size * LOOKUP_STEPS);
      for (const name of namespace.columns.keys())
        if (!hidesAutomatic || !isAutomatic(namespace, name) || mentions?.(name)) names.add(name);
    }
    return [...names].slice(0, NAMES_LISTED_MAX).filter((name) => this.has(name));
  }

  #namedColumnOf(name: string): NamedColumn | TypeClash | undefined {
    if (!this.#named.has(name)) {
      const named = findNamedColumn(this.#namespaces, name);
      this.#context.budget.spend(this.#namespaces.length * (named === undefined ? LOOKUP_STEPS : 1));
      const isExcused = this.#isLenient && named !== undefined && 'clash' in named;
      this.#named.set(name, isExcused ? findNamedColumn([named.clash[0]], name) : named);
    }
    return this.#named.get(name);
  }

  #typedSlotOf(slot: string): NamedColumn | undefined {
    if (!this.#context.visible.actor.admin || parseTypedSlot(slot) === undefined) return undefined;
    if (!this.#slotColumns.has(slot)) {
      this.#context.budget.spend(this.#namespaces.length * LOOKUP_STEPS);
      const columns = new Map([[slot, slot as AnySlot]]);
      const renamed = this.#namespaces.map((namespace) => ({
        ...namespace,
        columns: namespace.types?.[slot] === undefined ? EMPTY_SCHEMA.columns : columns,
      }));
      // A typed slot has one type in every namespace, so there is no clash.
      this.#slotColumns.set(slot, findNamedColumn(renamed, slot) as NamedColumn | undefined);
    }
    return this.#slotColumns.get(slot);
  }

  #missingOf(name: string): NamedColumn | undefined {
    const { format1Through } = this.#context.visible;
    const source = name.startsWith(MISSING_PREFIX) ? undefined : this.sourceOf(name);
    if (source === undefined) return undefined;
    const column = typeof source === 'string' ? columnOfSlot(source) : source;
    if (column !== undefined) return { ...column, missingAfter: format1Through };
    // The time and the other built-in columns are never missing.
    return { ...(columnOfSlot('index1') as NamedColumn), missingAfter: Number.MAX_SAFE_INTEGER };
  }

  /** The built-in column that has all the values of `name`, if there is one. */
  #standardSlotOf(name: string): string | undefined {
    const source = this.sourceOf(name);
    if (typeof source !== 'object') return source;
    const slot = source.exceptions.length === 0 ? source.placement?.slot : undefined;
    return slot !== undefined && isSlot(slot) ? slot : undefined;
  }

  #slotOf(name: string): Slot | undefined {
    if (!this.#slots.has(name)) {
      const slot = this.#first((namespace) => namespace.columns.has(name))?.columns.get(name) as
        | Slot
        | undefined;
      const isAgreed =
        slot !== undefined && (this.#isLenient || this.#findDisagreeing(name, slot) === undefined);
      this.#slots.set(name, isAgreed ? slot : undefined);
    }
    return this.#slots.get(name);
  }

  /** Finds a namespace in which `name` is not `slot`. One without the name still agrees, if the slot has no other meaning there. */
  #findDisagreeing(name: string, slot: AnySlot): Namespace | undefined {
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
    const nameBySlot = new Map(names.toReversed().map((name) => [this.#standardSlotOf(name), name]));
    const listed = new Set(names);
    // An automatic column's slot is shown only if namespaces differ on its type, so that its name cannot be.
    const showsSlot = ({ usedSlots, columns, types }: Namespace, slot: Slot): boolean => {
      if (!hasSlot(usedSlots, slot)) return false;
      if (types?.[slot] === undefined) return true;
      const name = nameOfSlot(columns, slot);
      return name !== undefined && !listed.has(name);
    };
    const typedOnly = names.filter((name) => this.#standardSlotOf(name) === undefined);
    return standard.flatMap((column) => {
      if (column === '_sample_interval') return [...typedOnly, column];
      const isUnused = (): boolean =>
        /^(blob|double)/.test(column) &&
        this.#first((namespace) => showsSlot(namespace, column as Slot)) === undefined;
      return nameBySlot.get(column) ?? (isUnused() ? [] : column);
    });
  }
}
