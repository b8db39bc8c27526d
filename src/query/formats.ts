import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { didYouMean, nearestName, shown } from '../errors/wording.js';
import { SqlError } from '../sql/sql-error.js';
import type { Statement } from '../sql/syntax.js';

const JSON_TYPE = 'application/json; charset=utf-8';
const LINES_TYPE = 'application/x-ndjson; charset=utf-8';
const CSV_TYPE = 'text/csv; charset=utf-8';
const TSV_TYPE = 'text/tab-separated-values; charset=utf-8';

const CONTENT_TYPES = {
  JSON: JSON_TYPE,
  JSONCompact: JSON_TYPE,
  JSONEachRow: LINES_TYPE,
  JSONCompactEachRow: LINES_TYPE,
  CSV: CSV_TYPE,
  CSVWithNames: CSV_TYPE,
  CSVWithNamesAndTypes: CSV_TYPE,
  TabSeparated: TSV_TYPE,
  TabSeparatedWithNames: TSV_TYPE,
  TabSeparatedWithNamesAndTypes: TSV_TYPE,
  Parquet: 'application/vnd.apache.parquet',
} as const;

/** The formats of results, each exactly as ClickHouse writes it. */
export type Format = keyof typeof CONTENT_TYPES;

export const FORMATS: readonly Format[] = Object.keys(CONTENT_TYPES) as Format[];

/** In any case, and with TSV for TabSeparated and NDJSON for JSONEachRow. */
export function findFormat(name: string): Format | undefined {
  const wanted = name
    .toLowerCase()
    .replace(/^tsv/, 'tabseparated')
    .replace(/^ndjson$/, 'jsoneachrow');
  return FORMATS.find((format) => format.toLowerCase() === wanted);
}

function nearestFormat(name: string): Format | undefined {
  return nearestName(name, FORMATS) as Format | undefined;
}

export function contentTypeOf(format: Format): string {
  return CONTENT_TYPES[format];
}

/** A FORMAT clause wins. */
export function chooseFormat({ format: clause }: Statement, fallback: string): Format {
  const name = clause?.name ?? fallback;
  const format = findFormat(name);
  if (format !== undefined) return format;
  const reason = `Unknown format ${shown(name)}. There are ${FORMATS.join(', ')}.`;
  if (clause !== undefined) throw new SqlError(reason, clause.at, nearestFormat(name));
  throw new TallyhouseError('invalid-argument', reason + didYouMean(nearestFormat(name)));
}
