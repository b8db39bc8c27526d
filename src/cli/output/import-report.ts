import { count, printable } from '../../base/errors/wording.js';
import type { ImportResult } from '../import/import-files.js';
import type { ImportOptions } from '../import/options.js';
import { drawTable } from './table.js';

const SAMPLE_CELL_LENGTH_MAX = 40;

function mappingTable({ columns }: ImportResult): string {
  if (columns.length === 0) return '';
  return drawTable(
    ['column', 'type', 'slot', 'note'].map((name) => ({ name, isNumeric: false })),
    columns.map(({ column, name, type, slot, note }) => [
      column,
      type,
      slot ?? '',
      [name === column ? [] : `called ${name} in SQL`, note ?? []].flat().join('; '),
    ]),
  );
}

const cellText = (value: unknown): string =>
  Array.isArray(value) ? JSON.stringify(value) : String(value ?? '');

function sampleTable({ sample = [] }: ImportResult): string {
  if (sample.length === 0) return '';
  const rows = sample.map((row) => new Map(Object.entries(row)));
  const names = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const short = (text: string): string =>
    text.length > SAMPLE_CELL_LENGTH_MAX ? `${text.slice(0, SAMPLE_CELL_LENGTH_MAX).toWellFormed()}…` : text;
  return drawTable(
    names.map((name) => ({ name, isNumeric: rows.some((row) => typeof row.get(name) === 'number') })),
    rows.map((row) => names.map((name) => short(cellText(row.get(name))))),
  );
}

export function importReport(
  result: ImportResult,
  { dryRun, rejects }: ImportOptions,
  elapsedMs: number,
): string {
  const { rows, accepted, duplicates, rejected, namespaces, notes } = result;
  if (rows === 0) return 'There are no rows to import.\n';
  const place = namespaces.length === 1 ? namespaces[0] : count(namespaces.length, 'namespace');
  // Rows with ids would be left out under another import id too.
  const hasIds = result.columns.some(({ slot }) => slot === 'event_id');
  const again = accepted === 0 && !hasIds ? ' To store a file again, give it an --import-id.' : '';
  const lines = [
    ...notes,
    dryRun
      ? `${count(rows - rejected, 'row')} would go into ${place}, less any that are stored already. Nothing was stored.`
      : `Imported ${count(accepted, 'row')} into ${place} in ${(elapsedMs / 1000).toFixed(1)} s.`,
    duplicates === 0
      ? []
      : `Left out ${count(duplicates, 'row')} that an earlier import, or the same id, had stored already.${again}`,
    rejected === 0 ? [] : `Wrote ${count(rejected, 'bad row')} to ${printable(rejects ?? '')}.`,
  ].flat();
  return `${mappingTable(result)}${sampleTable(result)}${lines.join('\n')}\n`;
}
