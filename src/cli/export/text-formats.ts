import { reversibleTextCell } from '../../base/model/spreadsheet.js';
import { SLOTS_COLUMN } from '../../formats/files/slots-column.js';
import type { ExportColumn } from './columns.js';

/** A row as the engine's JSONCompactEachRow has it. The time is first, as `2026-03-10 11:00:00.250`. */
export type StoredRow = readonly (string | number)[];

export interface TextFormat {
  readonly header: string;
  line(row: StoredRow, isFirst: boolean): string;
}

const timeOf = (stored: string | number): string => `${String(stored).replace(' ', 'T')}Z`;

/** A huge number gets an exponent, since `import` would take so many plain digits for an id, and store text. */
const numberText = (value: number): string =>
  Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);

/**
 * The last column is always written, even with no names in it: it also tells `import` that text was guarded by
 * apostrophes.
 */
export function csvFormat(columns: readonly ExportColumn[], names: string | undefined): TextFormat {
  return {
    // Without the byte order mark, a spreadsheet takes UTF-8 for a Western encoding.
    header: `\ufeff${[...columns.map(({ name }) => reversibleTextCell(name)), SLOTS_COLUMN].join(',')}\r\n`,
    line(row: StoredRow, isFirst: boolean): string {
      const cells = row.map((value, at) =>
        at === 0 ? timeOf(value) : typeof value === 'number' ? numberText(value) : reversibleTextCell(value),
      );
      return `${cells.join(',')},${isFirst ? reversibleTextCell(names ?? '{}') : ''}\r\n`;
    },
  };
}

export function ndjsonFormat(columns: readonly ExportColumn[], names: string | undefined): TextFormat {
  const keys = columns.map(({ name }) => `${JSON.stringify(name)}:`);
  return {
    header: '',
    line(row: StoredRow, isFirst: boolean): string {
      const fields = row.map(
        (value, at) =>
          keys[at] +
          (typeof value === 'number' ? numberText(value) : JSON.stringify(at === 0 ? timeOf(value) : value)),
      );
      if (isFirst && names !== undefined) fields.push(`"${SLOTS_COLUMN}":${JSON.stringify(names)}`);
      return `{${fields.join(',')}}\n`;
    },
  };
}
