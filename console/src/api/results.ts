/** Runs a user's SQL. Its cells stay the engine's own text, so no decimal or 64-bit integer loses a digit. */

import { type ColumnKind, kindOf } from './column-kinds.js';
import { sendSql } from './request.js';

const FORMAT = 'TabSeparatedWithNamesAndTypes';
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r', b: '\b', f: '\f', 0: '\0' };
/** Two lines of names and types, and two for the row of WITH TOTALS. */
const OTHER_LINES = 4;

export type Cell = string | null;

export interface ResultColumn {
  readonly name: string;
  readonly type: string;
  readonly kind: ColumnKind;
}

export interface ResultLimits {
  readonly rowsMax: number;
  readonly lengthMax: number;
}

export const SHOWN_LIMITS: ResultLimits = { rowsMax: 10_000, lengthMax: 16 * 2 ** 20 };

export interface Result {
  readonly columns: readonly ResultColumn[];
  readonly rows: readonly (readonly Cell[])[];
  /** The row of WITH TOTALS. */
  readonly totals?: readonly Cell[];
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

interface Lines {
  readonly text: string;
  readonly isCut: boolean;
}

async function readLines(response: Response, { rowsMax, lengthMax }: ResultLimits): Promise<Lines> {
  const reader = (response.body as NonNullable<Response['body']>)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let text = '';
  let lines = 0;
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    text += piece.value;
    lines += piece.value.split('\n').length - 1;
    if (lines > rowsMax + OTHER_LINES || text.length > lengthMax) {
      await reader.cancel();
      return { text, isCut: true };
    }
  }
  return { text, isCut: false };
}

/** An empty line comes before the row of WITH TOTALS. But in a result of one text column, it may be a row itself. */
function endsInTotals(lines: readonly string[][], columns: readonly ResultColumn[], sql: string): boolean {
  const mayBeRow = columns.length === 1 && columns[0]?.kind === 'text' && !/\bWITH\s+TOTALS\b/i.test(sql);
  return !mayBeRow && lines.at(-2)?.join() === '';
}

type Parsed = Pick<Result, 'columns' | 'rows' | 'totals' | 'isCut'>;

function parseTable(sql: string, { text, isCut }: Lines, rowsMax: number): Parsed {
  const [names = [], types = [], ...lines] = text
    .split('\n')
    .slice(0, -1)
    .map((line) => line.split('\t'));
  const columns = types
    .map(unescaped)
    .map((type, at) => ({ name: unescaped(names[at] ?? ''), type, kind: kindOf(type) }));
  const cellOf = (cell: string, at: number): Cell =>
    cell === '\\N' ? null : columns[at]?.kind === 'nested' ? cell : unescaped(cell);
  const totals = endsInTotals(lines, columns, sql) ? lines.splice(-2)[1]?.map(cellOf) : undefined;
  const rows = lines.slice(0, rowsMax).map((cells) => cells.map(cellOf));
  return { columns, rows, totals, isCut: isCut || lines.length > rowsMax };
}

export async function runSql(sql: string, limits: ResultLimits, signal?: AbortSignal): Promise<Result> {
  const start = performance.now();
  const response = await sendSql(sql, FORMAT, signal);
  const lines = await readLines(response, limits).catch((cause: unknown) => {
    throw signal?.aborted
      ? signal.reason
      : new Error('The result broke off before its end. Run the query again, or ask for fewer rows.', {
          cause,
        });
  });
  const header = (name: string): string | null => response.headers.get(`tallyhouse-${name}`);
  return {
    elapsedMs: performance.now() - start,
    ...(header('format') === FORMAT
      ? parseTable(sql, lines, limits.rowsMax)
      : { columns: [], rows: [], ...lines }),
    queryId: header('query-id') ?? '',
    parts:
      header('parts-stored') === null
        ? undefined
        : { read: Number(header('parts-read')), stored: Number(header('parts-stored')) },
  };
}
