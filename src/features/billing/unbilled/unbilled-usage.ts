/**
 * Finds the usage of priced meters that belongs to no customer. First each subject's first and last usage are compared
 * with the terms. Then only the spans that those leave out, and that no statement covers, are measured.
 */

import { quoteText } from '../../../base/engine/quote.js';
import { cutIntoRuns } from '../../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import { type Sliced, slicedSort } from '../../../base/jobs/slices.js';
import { timeText } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import { counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { revisedTerms } from '../customers/revisions.js';
import { measureSubjectSpans } from '../meters/subject-spans.js';
import { readUsage, type UsageSelection } from '../meters/usage-sql.js';
import { type Period, subtract } from '../plans/periods.js';
import { accountOf, BILLED_THROUGH_MS, type Meter } from '../records.js';
import { BUCKET_MS } from '../rollups/rollup-sql.js';
import { pricedMeters } from '../statements/accounts.js';
import { readBilled, readClosedPeriods } from '../statements/billed.js';
import type { ClosedPeriod } from '../statements/due-periods.js';
import type { UnbilledReport, UnbilledUsage } from './results.js';
import { findUnbilledSpans, type UnbilledSpan } from './unbilled-spans.js';

/** About so many are in memory at a time, however many subjects there are. */
const SPANS_PER_PAGE = 50_000;
/** How much of their SQL the spans that are measured together may take. Each costs its subject and SPAN_SQL_BYTES. */
const SPANS_BYTES_MAX = 64 * 1024;
const SPAN_SQL_BYTES = 16;

type Selection = Pick<UsageSelection, 'fromMs' | 'toMs' | 'subjects' | 'after'>;

/** The search in one meter. */
interface Search {
  readonly reader: SystemReader;
  readonly state: State;
  readonly meter: Meter;
  readonly selection: Selection;
}

/** The quarter hours of a subject's first and last usage, in seconds. */
type Extent = [subject: string, first: number, last: number];

/**
 * The spans that the terms leave out, a page at a time, in order of subject. Most subjects have none, so one query usually
 * passes over them all.
 */
async function* readSpans({ reader, state, meter, selection }: Search): AsyncGenerator<UnbilledSpan[]> {
  for (let isLater = 'true'; ; ) {
    const page = await readUsage(
      reader,
      state,
      meter,
      { ...selection, isLive: true },
      async ({ sql, hints }) => {
        const extentsSql =
          `SELECT subject, toUInt32(min(timestamp)), toUInt32(max(timestamp)) FROM ${sql} AND ${isLater} ` +
          'GROUP BY subject ORDER BY subject';
        const spans: UnbilledSpan[] = [];
        for await (const extents of reader.batches<Extent>(extentsSql, hints)) {
          if (await reader.inSlices(addSpans(state, extents, spans))) break;
        }
        return spans;
      },
    );
    yield page;
    if (page.length < SPANS_PER_PAGE) return;
    isLater = `subject > ${quoteText((page.at(-1) as UnbilledSpan).subject)}`;
  }
}

/** Stops after the subject that fills the page, and says whether it has. */
function* addSpans(state: State, extents: readonly Extent[], spans: UnbilledSpan[]): Sliced<boolean> {
  const billedElsewhere = [{ startMs: 0, endMs: counterValue(state, BILLED_THROUGH_MS) }];
  for (const [subject, first, last] of extents) {
    const extent = { startMs: 1000 * first, endMs: 1000 * last + BUCKET_MS };
    for (const span of findUnbilledSpans(state, subject, extent))
      spans.push(...subtract(span, billedElsewhere));
    if (spans.length >= SPANS_PER_PAGE) return true;
    yield;
  }
  return false;
}

/**
 * The terms forget a customer that was deleted, or that started again, but its statements remain. They no longer
 * cover the time after an end that was dated back.
 */
async function withoutClosedPeriods(
  { reader, state }: Search,
  spans: readonly UnbilledSpan[],
): Promise<UnbilledSpan[]> {
  const accounts = spans.flatMap(({ account: id, startMs }) => {
    const account = accountOf(state, id);
    return startMs < account.billedThroughMs ? account : [];
  });
  const closed = await readClosedPeriods(reader, [...new Set(accounts)]);
  const revised = [...closed].flatMap(([id, periods]) => (accountOf(state, id).revisions ? periods : []));
  const billed = await readBilled(reader, revised);
  const listCovered = (period: ClosedPeriod): readonly Period[] => {
    const stated = billed.get(period.number)?.terms;
    return stated ? revisedTerms(state, accountOf(state, period.customer), period, stated).spans : [period];
  };
  return spans.flatMap((span) => subtract(span, closed.get(span.account)?.flatMap(listCovered) ?? []));
}

/** Each subject may have one span. Those without usage are left out. */
async function measureSpans(
  { reader, state, meter, selection }: Search,
  spans: readonly UnbilledSpan[],
): Promise<UnbilledUsage[]> {
  const rows = await measureSubjectSpans(reader, state, meter, spans, selection);
  const bySubject = new Map(spans.map((span) => [span.subject, span]));
  return rows.map(([subject, quantity, events]) => {
    const { customer, reason, startMs, endMs } = bySubject.get(subject) as UnbilledSpan;
    const span = { from: timeText(startMs), to: timeText(endMs) };
    return { subject, customer, reason, ...span, meter: meter.id, quantity, events };
  });
}

/** Stops once it has more than `limit` entries. */
async function searchMeter(search: Search, limit: number): Promise<UnbilledUsage[]> {
  const bytesOf = ({ subject }: UnbilledSpan): number => Buffer.byteLength(subject) + SPAN_SQL_BYTES;
  const usage: UnbilledUsage[] = [];
  for await (const spans of readSpans(search)) {
    for (const some of cutIntoRuns(spans, bytesOf, SPANS_BYTES_MAX)) {
      const open = await withoutClosedPeriods(search, some);
      const bySubject = [...groupBy(open, ({ subject }) => subject).values()];
      // A query takes each subject's first span, the next its second, and so on. Few subjects have more than one.
      for (let nth = 0; bySubject.some((own) => nth < own.length); nth++) {
        const round = bySubject.flatMap((own) => own[nth] ?? []);
        usage.push(...(await measureSpans(search, round)));
      }
      if (usage.length > limit) return usage;
    }
  }
  return usage;
}

function compareUsage(one: UnbilledUsage, other: UnbilledUsage): number {
  const key = (['subject', 'meter', 'from'] as const).find((name) => one[name] !== other[name]);
  if (key === undefined) return 0;
  return one[key] < other[key] ? -1 : 1;
}

/** `reader` must read the snapshot that `state` belongs to. */
export async function reportUnbilled(
  reader: SystemReader,
  state: State,
  selection: Selection,
  limit: number,
  meters: readonly Meter[] = pricedMeters(state),
): Promise<UnbilledReport> {
  let usage: UnbilledUsage[] = [];
  for (const meter of meters) {
    const found = await searchMeter({ reader, state, meter, selection }, limit);
    usage = (await reader.inSlices(slicedSort(usage.concat(found), compareUsage))).slice(0, limit + 1);
  }
  return { usage: usage.slice(0, limit), hasMore: usage.length > limit };
}
