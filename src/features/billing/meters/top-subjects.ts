/** Ranks a meter's subjects by their usage between two times. */

import { z } from 'zod';
import { type Given, requestSchema } from '../../../base/contract/result-schemas.js';
import { invalidField } from '../../../base/errors/checked-object.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { FOUND_LIMIT, FOUND_MAX, SEARCH_TEXT, textMatcher } from '../customers/customer-search.js';
import { customerAt } from '../customers/memberships.js';
import { LOCAL_TIME, localTimeMs, toQuarterHour } from '../plans/periods.js';
import type { Reading } from '../reading.js';
import type { Meter } from '../records.js';
import { DECIMAL_PLACES } from '../rollups/rollup-sql.js';
import { showPeriod } from '../statements/statement.js';
import type { TopSubject, TopSubjects } from './results.js';
import { measureSubjectSpans, type SubjectQuantity } from './subject-spans.js';
import { measuredFromMs, quantitySql, readUsage, type UsageSelection } from './usage-sql.js';

export const TOP_REQUEST = requestSchema({
  /** UTC dates or times, which move back to their quarter hour. The range lacks its end. */
  from: LOCAL_TIME.optional(),
  to: LOCAL_TIME.optional(),
  /** Any part of a subject, or of its customer's subject or name, in any case. */
  search: SEARCH_TEXT,
  /** How many to pass over. */
  offset: z.int().min(0).optional(),
  /** Up to 100, which is the default. */
  limit: FOUND_LIMIT,
});
export interface TopRequest extends Given<typeof TOP_REQUEST> {}

/** What the caller may see. */
interface Rights extends Pick<UsageSelection, 'subjects'> {
  readonly knowsCustomers: boolean;
}

function parseRange(meter: Meter, { from, to }: TopRequest): UsageSelection {
  const fromMs = from === undefined ? 0 : toQuarterHour(localTimeMs(from, 'UTC'));
  const toMs = to === undefined ? undefined : toQuarterHour(localTimeMs(to, 'UTC'));
  if (toMs !== undefined && toMs <= fromMs) throw invalidField('to', 'expected a time after "from".');
  return { fromMs: measuredFromMs(meter, fromMs), toMs };
}

async function withCustomers(
  { reader, state, nowMs }: Reading,
  meter: Meter,
  found: readonly TopSubject[],
): Promise<TopSubject[]> {
  const located = found.map((each) => {
    const customer = customerAt(state, each.subject, nowMs);
    return { each, customer, period: billingPeriodAt(state, customer, nowMs) };
  });
  const spans = located.flatMap(({ each: { subject }, period }) =>
    period ? [{ subject, startMs: measuredFromMs(meter, period.startMs), endMs: period.endMs }] : [],
  );
  const fromMs = Math.min(...spans.map(({ startMs }) => startMs));
  const rows = spans.length > 0 ? await measureSubjectSpans(reader, state, meter, spans, { fromMs }) : [];
  const quantities = new Map(rows.map(([subject, quantity]) => [subject, quantity]));
  return located.map(({ each, customer, period }) => ({
    ...each,
    customer: customer || null,
    name: state.customers.get(customer)?.name ?? null,
    running: period
      ? {
          ...showPeriod(period),
          timeZone: period.subscription.timeZone,
          quantity: quantities.get(each.subject) ?? '0',
        }
      : null,
  }));
}

export async function findTopSubjects(
  reading: Reading,
  meter: Meter,
  request: TopRequest,
  { subjects, knowsCustomers }: Rights,
): Promise<TopSubjects> {
  const { reader, state, nowMs } = reading;
  const { search, offset = 0, limit = FOUND_MAX } = request;
  const matchesText = textMatcher(search);
  function isWanted(subject: string): boolean {
    if (matchesText(subject)) return true;
    const payer = knowsCustomers ? state.customers.get(customerAt(state, subject, nowMs)) : undefined;
    return matchesText(payer?.id, payer?.name);
  }
  const selection = { ...parseRange(meter, request), subjects, isLive: true };
  // The engine knows no names, so all subjects stream past, and only the page is kept.
  const { page, matches } = await readUsage(reader, state, meter, selection, async ({ sql, hints }) => {
    const ranked = `${quantitySql(meter, sql, ['subject'])} ORDER BY toDecimal256(quantity, ${DECIMAL_PLACES}) DESC, key1`;
    const page: TopSubject[] = [];
    let matches = 0;
    for await (const batch of reader.batches<SubjectQuantity>(ranked, hints)) {
      for (const [subject, quantity, events] of batch.filter(([subject]) => isWanted(subject))) {
        if (matches++ >= offset && page.length < limit)
          page.push({ subject, quantity, events, customer: null, name: null, running: null });
      }
    }
    return { page, matches };
  });
  return { subjects: knowsCustomers ? await withCustomers(reading, meter, page) : page, matches };
}
