/** What the console needs to know of an SQL type. */

export type ColumnKind = 'number' | 'time' | 'boolean' | 'text' | 'nested';

export function kindOf(type: string): ColumnKind {
  const inner = type.replace(/^(LowCardinality\()?(Nullable\()?/, '');
  if (/^(U?Int\d|B?Float|Decimal)/.test(inner)) return 'number';
  if (/^(Array|Tuple|Map)/.test(inner)) return 'nested';
  if (inner.startsWith('Bool')) return 'boolean';
  return inner.startsWith('Date') ? 'time' : 'text';
}

/** The zone on whose clock a time of this type is written, as in `DateTime('Asia/Tokyo')`. */
export const timeZoneOf = (type: string): string =>
  /DateTime(?:64)?\([^']*'([^']+)'/.exec(type)?.[1] ?? 'UTC';

/** The type of a list's items. Undefined for any other type. */
export const itemTypeOf = (type: string): string | undefined => /^Array\((.*)\)$/.exec(type)?.[1];
