import { CsvCells } from '../csv/csv-cells.js';
import { JsonCells } from '../json/json-cells.js';
import { ArrayCells } from '../parquet/array-cells.js';
import type { LineCells } from './line-cells.js';
import type { LineSyntax } from './line-syntax.js';

export function openCells(bytes: Buffer, syntax: LineSyntax): LineCells {
  if (syntax.kind === 'delimited') return new CsvCells(bytes, syntax);
  return syntax.kind === 'json' ? new JsonCells(bytes, syntax) : new ArrayCells(bytes, syntax);
}
