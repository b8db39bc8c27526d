import { type ColumnType, itemTypeOf } from '../../base/model/column-types.js';
import { reversibleTextCell } from '../../base/model/spreadsheet.js';
import { SLOTS_COLUMN } from '../../formats/files/slots-column.js';
import type { ExportColumn } from './columns.js';

/** A value as the engine's JSON has it: a time as `2026-03-10 11:00:00.250`, and a 64-bit integer in quotes. */
export type Stored = string | number | boolean | null | readonly Stored[];

/** A line is made of fields and an end. The first line of a file may say more than the others. */
export interface TextFormat {
  readonly header: string;
  /** What stands before the value of the column at this position. */
  opening(position: number): string;
  /** A value with its opening. It is empty if the line leaves the value out. */
  field(value: Stored, position: number, isFirstLine: boolean): string;
  lineEnd(isFirstLine: boolean): string;
  /** What stands on each side of a time, or of a plain text. */
  readonly quote: string;
  /** A text is plain, and needs no escaping, if its first and last byte match `edge` and the others match `inner`. */
  readonly plainText: { readonly edge: RegExp; readonly inner: RegExp };
}

const timeOf = (stored: Stored): string => `${String(stored).replace(' ', 'T')}Z`;

/** A huge number gets an exponent, since a reader would take so many plain digits for an exact integer. */
const numberText = (value: number): string =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);

const isMissing = (value: Stored): boolean =>
  value === null || value === '' || (Array.isArray(value) && value.length === 0);

function jsonOf(value: Stored, type: ColumnType): string {
  if (Array.isArray(value)) return `[${value.map((item) => jsonOf(item, itemTypeOf(type)))}]`;
  if (typeof value === 'number') return numberText(value);
  if (typeof value !== 'string' || type === 'text') return JSON.stringify(value);
  return type === 'time' ? `"${timeOf(value)}"` : value;
}

function csvCellOf(value: Stored, type: ColumnType): string {
  if (isMissing(value)) return '';
  if (type === 'time') return timeOf(value);
  if (type === 'text') return reversibleTextCell(value as string);
  return Array.isArray(value) ? reversibleTextCell(jsonOf(value, type)) : jsonOf(value, type);
}

/**
 * The last column is always written, even with no names in it: it also tells `import` that text was guarded by
 * apostrophes.
 */
export function csvFormat(columns: readonly ExportColumn[], names: string | undefined): TextFormat {
  const opening = (position: number): string => (position === 0 ? '' : ',');
  return {
    // Without the byte order mark, a spreadsheet takes UTF-8 for a Western encoding.
    header: `\ufeff${[...columns.map(({ name }) => reversibleTextCell(name)), SLOTS_COLUMN].join(',')}\r\n`,
    opening,
    field: (value, position) =>
      opening(position) + csvCellOf(value, (columns[position] as ExportColumn).type),
    lineEnd: (isFirstLine) => `,${isFirstLine ? reversibleTextCell(names ?? '{}') : ''}\r\n`,
    quote: '',
    plainText: { edge: /[\w/.()]/, inner: /[^,;|]/ },
  };
}

export function ndjsonFormat(columns: readonly ExportColumn[], names: string | undefined): TextFormat {
  const openings = columns.map(
    ({ name }, position) => `${position === 0 ? '{' : ','}${JSON.stringify(name)}:`,
  );
  const slots = names === undefined ? '' : `,"${SLOTS_COLUMN}":${JSON.stringify(names)}`;
  return {
    header: '',
    opening: (position) => openings[position] as string,
    field(value, position, isFirstLine): string {
      const { type, isTyped } = columns[position] as ExportColumn;
      // The first line has every key, so that a reader learns the columns and their order from it.
      return isFirstLine || !isTyped || !isMissing(value) ? openings[position] + jsonOf(value, type) : '';
    },
    lineEnd: (isFirstLine) => `${isFirstLine ? slots : ''}}\n`,
    quote: '"',
    plainText: { edge: /./s, inner: /./s },
  };
}
