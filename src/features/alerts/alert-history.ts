import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { quoteText } from '../../base/engine/quote.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { timeText } from '../../base/model/time.js';
import type { SystemReader } from '../../db/query/system-reader.js';
import type { Firing } from './records.js';
import type { AlertEvent, FiringInfo } from './results.js';

const PAGE_LENGTH_MAX = 1000;

const HISTORY_FILTER = requestSchema({
  alert: z.string().optional(),
  /** Only those with a lower number. */
  before: z.int().optional(),
  /** Up to 1,000; by default 100. */
  limit: z.int().min(1).max(PAGE_LENGTH_MAX).optional(),
});
export interface HistoryFilter extends Given<typeof HISTORY_FILTER> {}

export const infoOfFiring = ({ alert, key, summary, firedAt }: Firing): FiringInfo => ({
  alert,
  key,
  summary,
  firedAt: timeText(firedAt),
});

/** Reads events from `_alerts`. `rest` is the SQL that follows WHERE. */
export async function readAlertEvents(reader: SystemReader, rest: string): Promise<AlertEvent[]> {
  const sql = `SELECT number, toUnixTimestamp64Milli(_timestamp_ms), alert, key, state, summary, details FROM _alerts WHERE ${rest}`;
  const rows = await reader.rows<[number, string, string, string, AlertEvent['state'], string, string]>(sql);
  return rows.map(([number, timeMs, alert, key, state, summary, details]) => ({
    number,
    time: timeText(Number(timeMs)),
    alert,
    key,
    state,
    summary,
    details: JSON.parse(details),
  }));
}

/** Newest first. With `teams`, only the events of alerts that have one of those lists of patterns. */
export async function alertHistory(
  reader: SystemReader,
  filter: HistoryFilter,
  teams?: readonly (readonly string[])[],
): Promise<AlertEvent[]> {
  const { alert, before = Number.MAX_SAFE_INTEGER, limit = 100 } = checkObject(HISTORY_FILTER, filter);
  const conditions = [
    `number < ${before}`,
    alert !== undefined && `alert = ${quoteText(alert)}`,
    teams !== undefined && `manage IN (${[...new Set(teams.map((each) => quoteText(each.join(' '))))]})`,
  ];
  const where = conditions.filter(Boolean).join(' AND ');
  return readAlertEvents(reader, `${where} ORDER BY number DESC LIMIT ${limit}`);
}
