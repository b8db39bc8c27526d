import { bytesOf, quoteText } from '../../base/engine/quote.js';
import type { Section } from '../parts/part.js';
import type { Tombstone } from './namespace.js';
import { spansOverlap } from './namespace.js';

/** Gives the SQL for a stored column. */
export type Read = (column: string) => string;

/** Whether a section may have rows that a tombstone hides. */
export function mayHaveErased(section: Section, tombstone: Tombstone): boolean {
  const index = tombstone.index === undefined ? undefined : bytesOf(tombstone.index);
  return (
    section.slices.some(({ seqMin }) => seqMin <= tombstone.through) &&
    spansOverlap(tombstone, { fromMs: section.timeMin, toMs: section.timeMax + 1 }) &&
    (index === undefined || (bytesOf(section.indexMin) <= index && index <= bytesOf(section.indexMax)))
  );
}

/** The condition of the rows that one namespace's tombstones hide. There is at least one. */
export function erasedSql(tombstones: readonly Tombstone[], read: Read): string {
  // Customers are often forgotten by the hundred, and one lookup is far cheaper than a condition for each.
  const customers = new Map<string, number>();
  const conditions: string[] = [];
  for (const { index, fromMs, toMs, through } of tombstones) {
    if (index !== undefined && fromMs === undefined && toMs === undefined) {
      customers.set(index, through);
      continue;
    }
    const time = (): string => `toUnixTimestamp64Milli(${read('_timestamp_ms')})`;
    const all = [
      `${read('_seq')} <= ${through}`,
      index !== undefined && `${read('index1')} = ${quoteText(index)}`,
      fromMs !== undefined && `${time()} >= ${fromMs}`,
      toMs !== undefined && `${time()} < ${toMs}`,
    ];
    conditions.push(all.filter(Boolean).join(' AND '));
  }
  if (customers.size > 0) {
    const indexes = [...customers.keys()].map(quoteText);
    // Strictly below, since backfilled rows have a `_seq` of 0, as the other customers have here.
    const ends = [...customers.values()].map((through) => through + 1);
    conditions.push(`${read('_seq')} < transform(${read('index1')}, [${indexes}], [${ends}], toUInt64(0))`);
  }
  return `(${conditions.join(' OR ')})`;
}
