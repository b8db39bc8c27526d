/**
 * Turns the names in a meter's expression into the slots that a namespace keeps them in. SQL that is bound in this way
 * reads a missing value as 0, false or empty, and gives the same answers after a column is renamed.
 */

import { quoteName, quoteText } from '../../../base/engine/quote.js';
import { type ColumnType, isListType } from '../../../base/model/column-types.js';
import { type AnySlot, hasFixedMeaning, isSlot } from '../../../base/model/columns.js';
import type { Columns } from '../../../base/model/schema.js';
import { builtInColumnOf, MISSING_PREFIX, nameForSlot } from '../../../db/query/table-schema.js';
import type { Expression } from '../../../db/sql/syntax.js';
import { type ColumnUse, findColumnUses, type Kind, replaceColumns } from './column-uses.js';
import { type NumberKind, withExactIntegers } from './integer-arithmetic.js';
import { parseExpression } from './row-guards.js';

/** Where a namespace keeps a column. */
export interface Place {
  readonly slot: AnySlot;
  /** Undefined for a slot that is neither automatic nor declared. */
  readonly type?: ColumnType;
  readonly misfits?: AnySlot;
}

/**
 * How a column that is a whole group or subject reads where it is missing. That must never change for a row, or a void
 * would take it from another group than the one that counted it.
 */
export interface Label {
  /** Such as `false`. It also holds in those namespaces of a pattern that lack the column. */
  readonly missingText: string;
  /** Set if the column came after the meter. Its type was unknown before this index, so earlier rows have ''. */
  readonly addedAt?: number;
}

/** A namespace's places for the columns that a meter reads. Plain data, so that equal ones can be found. */
export interface Layout {
  /** By name. A column that the namespace lacks has the kind that it has in the meter's other namespaces, if any. */
  readonly places: readonly (readonly [name: string, place: Place | Kind | null])[];
  readonly labels: readonly (readonly [name: string, label: Label])[];
  /** Whether the store has rows of format 1, in which nothing is missing. */
  readonly format1Through: number;
}

/** What a meter does with an expression's result. */
export type Role = 'filter' | 'number' | 'text';

export interface BoundExpression {
  readonly sql: string;
  /** True for a row that has a misfit in one of its columns. Undefined if none of those has had any. */
  readonly misfitSql?: string;
  /** True for a row that lacks all its columns: `1` if every row does. Undefined if none can. */
  readonly missingSql?: string;
  /** Whether its result may be `true` or `false`. */
  readonly readsBoolean?: boolean;
  /** Whether it is just one column of numbers. */
  readonly isNumberColumn?: boolean;
  /** The columns of text that it takes for numbers. */
  readonly converted?: readonly string[];
}

const EMPTY_VALUES: Readonly<Record<Kind, string>> = { number: '0', text: "''", list: '[]' };
const NUMBER_KINDS: Readonly<Partial<Record<ColumnType, NumberKind>>> = {
  integer: 'long',
  boolean: 'short',
  number: 'float',
  text: 'text',
};

/** Undefined if the namespace lacks the column, and for a built-in one that is no slot. */
export function findPlace({ columns, types = {} }: Columns, name: string): Place | undefined {
  const given = isSlot(name) ? name : columns.get(name);
  if (given === undefined) return undefined;
  // A column that a meter reads by its slot may have moved when it was widened.
  const moved =
    given === name && types[given]?.isWhole
      ? Object.keys(types).find((slot) => types[slot]?.widenedFrom === given)
      : undefined;
  const slot = (moved ?? given) as AnySlot;
  const { type, misfits } = types[slot] ?? {};
  return { slot, type: slot === name ? undefined : type, misfits };
}

export function kindOfPlace({ slot, type }: Place): Kind {
  if (type !== undefined && isListType(type)) return 'list';
  return type === 'text' || (type === undefined && !slot.startsWith('double')) ? 'text' : 'number';
}

const holdsNumbers = (place: Place): boolean =>
  kindOfPlace(place) === 'number' && place.type !== 'boolean' && place.type !== 'time';

export function missingTextOf(type: ColumnType): string {
  if (isListType(type)) return '[]';
  if (type === 'boolean') return 'false';
  return type === 'number' || type === 'integer' ? '0' : '';
}

const slotSql = (slot: AnySlot): string => (isSlot(slot) ? slot : quoteName(nameForSlot(slot)));
const isMissingSql = (slot: AnySlot): string => quoteName(MISSING_PREFIX + nameForSlot(slot));

/** No time stands for a missing one, so that stays NULL. */
function valueSql({ slot, type }: Place, { isTestedForNull }: ColumnUse): string {
  const sql = slotSql(slot);
  if (isSlot(slot))
    return isTestedForNull && type === 'number' ? `if(${isMissingSql(slot)}, NULL, ${sql})` : sql;
  if (isTestedForNull) return sql;
  if (type === 'boolean') return `ifNull(${sql}, false)`;
  return type === 'number' || type === 'integer' ? `ifNull(${sql}, 0)` : sql;
}

/** `presentSql` is undefined in a namespace that lacks the column. */
function labelSql({ missingText, addedAt }: Label, presentSql: string | undefined): string {
  const missing = quoteText(missingText);
  const sql = presentSql ?? `materialize(${missing})`;
  if (addedAt === undefined || missingText === '') return sql;
  return `if(_seq < ${addedAt} AND toString(${sql}) = ${missing}, '', toString(${sql}))`;
}

class Binder {
  readonly #places: ReadonlyMap<string, Place | Kind | null>;
  readonly #labels: ReadonlyMap<string, Label>;
  readonly #format1Through: number;
  readonly #text: string;
  readonly #role: Role;
  readonly #expression: Expression;
  readonly #converted: string[] = [];

  constructor({ places, labels, format1Through }: Layout, text: string, role: Role) {
    this.#places = new Map(places);
    this.#labels = new Map(labels);
    this.#format1Through = format1Through;
    this.#text = withExactIntegers(text, (name) => this.#numberKindOf(name));
    this.#role = role;
    this.#expression = parseExpression(this.#text);
  }

  bind(): BoundExpression {
    const names = [...new Set(findColumnUses(this.#expression).map(({ name }) => name))];
    const places = names.flatMap((name) => this.#placeOf(name) ?? []);
    const misfits = places.flatMap(({ slot, misfits }) =>
      misfits === undefined ? [] : `(${slotSql(misfits)} != '' AND ${isMissingSql(slot)})`,
    );
    return {
      sql: replaceColumns(this.#text, (use) => this.#columnSql(use)),
      misfitSql: misfits.join(' OR ') || undefined,
      missingSql: this.#missingSql(names),
      readsBoolean: places.some(({ type }) => type === 'boolean'),
      isNumberColumn: this.#expression.kind === 'identifier' && places.some(holdsNumbers),
      converted: this.#converted,
    };
  }

  #placeOf(name: string): Place | undefined {
    const place = this.#places.get(name);
    return typeof place === 'object' && place !== null ? place : undefined;
  }

  #numberKindOf(name: string): NumberKind {
    const place = this.#placeOf(name);
    if (place?.type !== undefined) return NUMBER_KINDS[place.type];
    if (place !== undefined) return place.slot.startsWith('double') ? 'float' : undefined;
    // A column that the namespace lacks reads as 0.
    return builtInColumnOf(name) === undefined || name === '_sample_interval' ? 'short' : undefined;
  }

  #columnSql(use: ColumnUse): string | undefined {
    const { name, identifier } = use;
    const place = this.#placeOf(name);
    if (builtInColumnOf(name) !== undefined && (place === undefined || place.slot === name)) return undefined;
    const kind = identifier.at === this.#expression.at && this.#role === 'filter' ? 'number' : use.kind;
    const isLabel = this.#role === 'text' && this.#expression.kind === 'identifier';
    const label = isLabel ? this.#labels.get(name) : undefined;
    const plain = place === undefined ? this.#absentSql(use, kind) : this.#presentSql(place, use, kind);
    const sql = label === undefined ? plain : labelSql(label, place && plain);
    // The comment is for those who read a statement's SQL.
    return /^[\w.]+$/.test(name) ? `${sql} /* ${name} */` : sql;
  }

  #presentSql(place: Place, use: ColumnUse, kind: Kind | undefined): string {
    const sql = valueSql(place, use);
    if (place.type !== 'text' || kind !== 'number') return sql;
    this.#converted.push(use.name);
    return `toFloat64(if(empty(${sql}), '0', ${sql}))`;
  }

  /** The engine would fold a constant, and then `intDiv(1, 0)` would throw although no row reaches it. */
  #absentSql({ name, isTestedForNull }: ColumnUse, needed: Kind | undefined): string {
    const likely = this.#role === 'text' ? 'text' : 'number';
    const kind = needed ?? (this.#places.get(name) as Kind | null) ?? likely;
    const value = isTestedForNull && kind === 'number' ? "CAST(NULL, 'Nullable(UInt8)')" : EMPTY_VALUES[kind];
    return `materialize(${value})`;
  }

  #missingSql(names: readonly string[]): string | undefined {
    const tests = names.map((name) => {
      const place = this.#placeOf(name);
      if (place !== undefined) return hasFixedMeaning(place.slot) ? undefined : isMissingSql(place.slot);
      if (builtInColumnOf(name) !== undefined) return undefined;
      return this.#format1Through > 0 ? `_seq > ${this.#format1Through}` : '1';
    });
    return tests.length === 0 || tests.includes(undefined) ? undefined : [...new Set(tests)].join(' AND ');
  }
}

export function bindExpression(layout: Layout, text: string, role: Role): BoundExpression {
  return new Binder(layout, text, role).bind();
}
