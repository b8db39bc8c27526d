/** An export asks in pages of time, so that no query meets the store's limits, however large the namespace. */
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { NamespaceInfo } from '../../api/index.js';
import { quoteName, timeSql } from '../../base/engine/quote.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import type { Slot } from '../../base/model/columns.js';
import { type ExportColumn, OPTIONAL_SLOTS, type TableFacts } from './columns.js';

const HOUR_MS = 3_600_000;
const SORTED_COLUMNS_MAX = 44;

/** The store, in this process or behind a URL. */
export interface ExportSource {
  namespace(name: string): Promise<NamespaceInfo | undefined>;
  stream(
    sql: string,
    options: { format: string; params: Record<string, string> },
  ): Promise<{ readonly body: Readable }>;
}

export interface Range {
  readonly fromMs: number;
  /** Not included. */
  readonly toMs: number;
}

/** What follows FROM in a query for a namespace's rows in a range. */
const rowsIn = (namespace: string, { fromMs, toMs }: Range): string =>
  `${quoteName(namespace)} WHERE _timestamp_ms >= ${timeSql(fromMs)} AND _timestamp_ms < ${timeSql(toMs)}`;

/** A page has its columns under these names, which no user's column can hide. */
export const aliasAt = (position: number): string => `_c${position}`;

async function selectRows<Row>(source: ExportSource, sql: string): Promise<Row[]> {
  const { body } = await source.stream(sql, { format: 'JSONCompact', params: {} });
  return JSON.parse(await text(body)).data;
}

export async function describeTable(source: ExportSource, namespace: string): Promise<TableFacts> {
  const table = quoteName(namespace);
  const described = await selectRows<[name: string, type: string, kind: string]>(
    source,
    `DESCRIBE TABLE ${table}`,
  );
  return {
    sqlTypes: new Map(described.map(([name, type]) => [name, type])),
    vacated: new Set(described.filter(([, , kind]) => kind === 'MATERIALIZED').map(([name]) => name)),
  };
}

/**
 * Cuts the range into pages of about `pageRows` rows, by counting each hour's rows. It also finds the slots that
 * hold data.
 */
export async function planPages(
  source: ExportSource,
  { name, usedSlots }: NamespaceInfo,
  range: Range,
  pageRows: number,
): Promise<{ pages: Range[]; used: Set<Slot> }> {
  // `usedSlots` does not cover the rows of an attached table, so the query tests the other slots for data.
  const unknown = OPTIONAL_SLOTS.filter((slot) => !usedSlots.includes(slot));
  const probes = unknown.map((slot) => `max(${slot} != ${slot.startsWith('double') ? 0 : "''"})`);
  const list = [`intDiv(toUnixTimestamp64Milli(_timestamp_ms), ${HOUR_MS})`, 'count()', ...probes];
  const sql = `SELECT ${list} FROM ${rowsIn(name, range)} GROUP BY 1 ORDER BY 1`;
  const pages: Range[] = [];
  const used = new Set(usedSlots);
  let rowsInLast = Number.POSITIVE_INFINITY;
  for (const hour of await selectRows<unknown[]>(source, sql)) {
    const [number = 0, rows = 0, ...found] = hour.map(Number);
    for (const [at, slot] of unknown.entries()) if (found[at]) used.add(slot);
    const page = {
      fromMs: Math.max(range.fromMs, number * HOUR_MS),
      toMs: Math.min(range.toMs, (number + 1) * HOUR_MS),
    };
    const fits = rowsInLast + rows <= pageRows;
    rowsInLast = fits ? rowsInLast + rows : rows;
    if (fits) pages.push({ ...page, fromMs: (pages.pop() as Range).fromMs });
    else pages.push(...cut(page, Math.ceil(rows / pageRows)));
  }
  return { pages, used };
}

function cut({ fromMs, toMs }: Range, pieces: number): Range[] {
  const stepMs = Math.ceil((toMs - fromMs) / pieces);
  return Array.from({ length: Math.ceil((toMs - fromMs) / stepMs) }, (_, at) => ({
    fromMs: fromMs + at * stepMs,
    toMs: Math.min(toMs, fromMs + (at + 1) * stepMs),
  }));
}

/** The engine takes many seconds to plan a sort by hundreds of columns, so the later ones count by one hash. */
function sortKeys(width: number): string[] {
  const aliases = Array.from({ length: width }, (_, at) => aliasAt(at));
  const later = aliases.splice(SORTED_COLUMNS_MAX);
  return later.length === 0 ? aliases : [...aliases, `cityHash64(toString(tuple(${later})))`];
}

/**
 * Hands a page's rows to `save`, sorted by every column so that the order does not depend on the parts. If the
 * query passes a limit, each half of the page is fetched in turn.
 */
export async function fetchPage(
  source: ExportSource,
  query: { readonly namespace: string; readonly columns: readonly ExportColumn[]; readonly format: string },
  page: Range,
  save: (body: Readable) => Promise<void>,
): Promise<void> {
  const list = query.columns.map(({ sql }, at) => `${sql} AS ${aliasAt(at)}`);
  const sql = `SELECT ${list} FROM ${rowsIn(query.namespace, page)} ORDER BY ${sortKeys(list.length)}`;
  try {
    await save((await source.stream(sql, { format: query.format, params: {} })).body);
  } catch (error) {
    const isTooLarge = (['query-memory', 'query-timeout', 'result-too-large'] as const).some((type) =>
      hasType(error, type),
    );
    if (!isTooLarge || page.toMs - page.fromMs < 2) throw error;
    for (const half of cut(page, 2)) await fetchPage(source, query, half, save);
  }
}
