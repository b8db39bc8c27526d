/** Runs a user's SQL. Its cells stay the engine's own text, so no decimal or 64-bit integer loses a digit. */

import { sendSql } from './request.js';

const FORMAT = 'TabSeparatedWithNamesAndTypes';
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r', b: '\b', f: '\f', 0: '\0' };

export type Cell = string | null;

export interface ResultColumn {
  readonly name: string;
  readonly type: string;
  readonly kind: 'number' | 'time' | 'text' | 'nested';
}

export interface ResultLimits {
  readonly rowsMax: number;
  readonly lengthMax: number;
}

export const SHOWN_LIMITS: ResultLimits = { rowsMax: 10_000, lengthMax: 16 * 2 ** 20 };

export interface Result {
  readonly columns: readonly ResultColumn[];
  readonly rows: readonly (readonly Cell[])[];
  /** The result as text, in place of columns and rows, if the SQL names a format. */
  readonly text?: string;
  /** Whether there was more than the limits take. */
  readonly isCut: boolean;
  readonly elapsedMs: number;
  readonly queryId: string;
  readonly parts?: { readonly read: number; readonly stored: number };
}

const unescaped = (text: string): string =>
  text.replace(/\\(.)/g, (_, code: string) => ESCAPES[code] ?? code);

function kindOf(type: string): ResultColumn['kind'] {
  const inner = type.replace(/^(LowCardinality\()?(Nullable\()?/, '');
  if (/^(U?Int\d|Float|Decimal)/.test(inner)) return 'number';
  if (/^(Array|Tuple|Map)/.test(inner)) return 'nested';
  return inner.startsWith('Date') ? 'time' : 'text';
}

async function readLines(
  response: Response,
  { rowsMax, lengthMax }: ResultLimits,
): Promise<{ text: string; isCut: boolean }> {
  const reader = (response.body as NonNullable<Response['body']>)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let text = '';
  let lines = 0;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    text += piece.value;
    lines += piece.value.split('\n').length - 1;
    if (lines > rowsMax + 2 || text.length > lengthMax) {
      await reader.cancel();
      return { text, isCut: true };
    }
  }
  return { text, isCut: false };
}

function parseTable(text: string, rowsMax: number): Pick<Result, 'columns' | 'rows'> {
  const [names = [], types = [], ...lines] = text
    .split('\n')
    .slice(0, -1)
    .map((line) => line.split('\t'));
  const columns = types
    .map(unescaped)
    .map((type, at) => ({ name: unescaped(names[at] ?? ''), type, kind: kindOf(type) }));
  // An empty line comes before the row of WITH TOTALS.
  const rows = lines.filter((cells) => cells.length === columns.length).slice(0, rowsMax);
  const cellOf = (cell: string, at: number): Cell =>
    cell === '\\N' ? null : columns[at]?.kind === 'nested' ? cell : unescaped(cell);
  return { columns, rows: rows.map((cells) => cells.map(cellOf)) };
}

export async function runSql(sql: string, limits: ResultLimits, signal?: AbortSignal): Promise<Result> {
  const start = performance.now();
  const response = await sendSql(sql, FORMAT, signal);
  const { text, isCut } = await readLines(response, limits).catch((cause: unknown) => {
    throw signal?.aborted ? cause : new Error('The result broke off before its end.', { cause });
  });
  const header = (name: string): string | null => response.headers.get(`tallyhouse-${name}`);
  return {
    elapsedMs: performance.now() - start,
    ...(header('format') === FORMAT ? parseTable(text, limits.rowsMax) : { columns: [], rows: [], text }),
    isCut,
    queryId: header('query-id') ?? '',
    parts:
      header('parts-stored') === null
        ? undefined
        : { read: Number(header('parts-read')), stored: Number(header('parts-stored')) },
  };
}
