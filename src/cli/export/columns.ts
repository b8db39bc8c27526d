import type { NamespaceInfo } from '../../api/index.js';
import { quoteName } from '../../base/engine/quote.js';
import type { ColumnType } from '../../base/model/column-types.js';
import { BLOB_SLOTS, DOUBLE_SLOTS, type Slot } from '../../base/model/columns.js';
import { type Destination, typeOfSlot } from '../import/row-writer.js';

export interface ExportColumn {
  readonly name: string;
  /** Undefined for a column that has no standard slot. */
  readonly slot: Destination | undefined;
  readonly type: ColumnType;
  /** Whether it is automatic or declared. */
  readonly isTyped: boolean;
  /** What reads it in the store's SQL. */
  readonly sql: string;
}

/** What the store says of a namespace's table. */
export interface TableFacts {
  readonly sqlTypes: ReadonlyMap<string, string>;
  /** The slots of columns that were dropped or widened. */
  readonly vacated: ReadonlySet<string>;
}

export const OPTIONAL_SLOTS: readonly Slot[] = ['index1', ...BLOB_SLOTS, ...DOUBLE_SLOTS, 'event_id'];

/**
 * Every export has the time (first) and `_sample_interval` (last). Any other slot is there if it has a name or
 * data, and the columns without a slot follow those.
 */
export function chooseColumns(
  { columns, types }: NamespaceInfo,
  used: ReadonlySet<Slot>,
  { sqlTypes, vacated }: TableFacts,
  format: string,
): ExportColumn[] {
  const nameOf = (slot: Destination): string | undefined =>
    Object.entries(columns).find(([, named]) => named === slot)?.[0];

  function typedColumn(name: string, slot?: Destination): ExportColumn {
    const sqlType = sqlTypes.get(name) ?? '';
    const column = quoteName(name);
    // Parquet has no Int128, and other programs would see 16 bytes. The engine makes a decimal of it only through text.
    const cast = (value: string, item: string): string =>
      `CAST(${value} AS ${sqlType.replace('Int128', item)})`;
    const decimal = cast(cast(column, 'String'), 'Decimal(20, 0)');
    const sql = format === 'parquet' && sqlType.includes('Int128') ? decimal : column;
    return { name, slot, type: types[name] as ColumnType, isTyped: true, sql };
  }

  function slotColumn(slot: Destination): ExportColumn {
    const name = nameOf(slot) ?? slot;
    if (Object.hasOwn(types, name)) return typedColumn(name, slot);
    const column = { name, slot, type: typeOfSlot(slot), isTyped: false };
    if (slot === 'timestamp') return { ...column, sql: '_timestamp_ms' };
    return { ...column, sql: slot.startsWith('double') ? `if(_missing.${slot}, NULL, ${slot})` : slot };
  }

  const slots = OPTIONAL_SLOTS.filter(
    (slot) => nameOf(slot) !== undefined || (used.has(slot) && !vacated.has(slot)),
  );
  const withoutSlot = Object.keys(types).filter((name) => !Object.hasOwn(columns, name));
  return [
    slotColumn('timestamp'),
    ...slots.map(slotColumn),
    ...withoutSlot.map((name) => typedColumn(name)),
    slotColumn('_sample_interval'),
  ];
}
