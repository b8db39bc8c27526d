import type { RowSource } from '../../formats/decode-batch.js';

/**
 * Copies the caller's rows. A write reads them later, and perhaps twice, while the caller may change them as
 * soon as the call returns.
 */
export function copyRows(rows: RowSource): RowSource {
  if (typeof rows === 'string') return rows;
  return rows instanceof Uint8Array ? Buffer.from(rows) : Array.from(rows, copyRow);
}

function copyRow(row: unknown): unknown {
  if (typeof row !== 'object' || row === null || Array.isArray(row)) return row;
  const copy: Record<string, unknown> = { ...row };
  for (const key in copy) {
    const value = copy[key];
    if (typeof value !== 'object') continue;
    if (Array.isArray(value)) copy[key] = value.slice();
    else if (value instanceof Date) copy[key] = new Date(value);
  }
  return copy;
}
