/** Drafts a page of customers. A meter that fails leaves out only the drafts that need it for a customer whose rows it fails on. */

import { groupBy } from '../../../base/jobs/group-by.js';
import { subjectsOf } from '../customers/memberships.js';
import { isFaultOfMeter, quantitySql, readUsage } from '../meters/usage-sql.js';
import type { Reading } from '../reading.js';
import type { Meter } from '../records.js';
import { pricedMeters } from '../statements/accounts.js';
import { mayBeDue } from '../statements/close-periods.js';
import { draftOpenPeriods } from '../statements/drafts.js';
import type { Statement } from '../statements/statement.js';
import { findSubjects } from './find-customers.js';
import { toMeterFailure } from './meter-failures.js';
import type { CustomerSearch } from './requests.js';
import type { FoundDrafts, MeterFailure } from './results.js';

/** Enough to find one customer among a page's by halving. After so many failures, a group that fails is blamed whole. */
const HALVINGS_MAX = 8;

async function draft(
  { reader, state, nowMs }: Reading,
  subjects: readonly string[],
  failedMeters?: ReadonlySet<string>,
): Promise<Statement[]> {
  const all: Statement[] = [];
  if (subjects.length === 0) return all;
  for await (const some of draftOpenPeriods(reader, state, nowMs, { subjects, failedMeters }))
    all.push(...some);
  return all;
}

/** Finds the customers on whose rows a meter fails. Undefined if there is none. */
async function findFailure(
  { reader, state }: Reading,
  meter: Meter,
  customers: readonly string[],
): Promise<MeterFailure | undefined> {
  const blamed: string[] = [];
  const groups = [customers];
  let fault: unknown;
  for (const group of groups) {
    const selection = { subjects: subjectsOf(state, group), isLive: true };
    try {
      await readUsage(reader, state, meter, selection, ({ sql, hints }) =>
        reader.rows(quantitySql(meter, sql, ['subject']), hints),
      );
    } catch (error) {
      if (!isFaultOfMeter(error)) throw error;
      fault ??= error;
      const middle = group.length >>> 1;
      if (middle === 0 || groups.length > 2 * HALVINGS_MAX) blamed.push(...group);
      else groups.push(group.slice(0, middle), group.slice(middle));
    }
  }
  return blamed.length === 0 ? undefined : toMeterFailure(state, meter, fault, blamed);
}

async function draftAroundFailures(
  reading: Reading,
  subjects: readonly string[],
): Promise<Omit<FoundDrafts, 'matches'>> {
  const found: MeterFailure[] = [];
  for (const meter of pricedMeters(reading.state)) {
    const failure = await findFailure(reading, meter, subjects);
    if (failure !== undefined) found.push(failure);
  }
  const listFailed = (id: string): string[] =>
    found
      .filter(({ customers }) => customers.some(({ subject }) => subject === id))
      .map(({ meter }) => meter);
  const drafts: Statement[] = [];
  for (const alike of groupBy(subjects, (id) => JSON.stringify(listFailed(id))).values())
    drafts.push(...(await draft(reading, alike, new Set(listFailed(alike[0] as string)))));
  // A customer whose plan does not price the meter has its draft all the same.
  const drafted = new Set(drafts.map(({ customer }) => customer));
  const failures = found.map((failure) => ({
    ...failure,
    customers: failure.customers.filter(({ subject }) => !drafted.has(subject)),
  }));
  return {
    drafts: drafts.sort((a, b) => subjects.indexOf(a.customer) - subjects.indexOf(b.customer)),
    failures: failures.filter(({ customers }) => customers.length > 0),
  };
}

export async function findDrafts(reading: Reading, search: CustomerSearch): Promise<FoundDrafts> {
  const { subjects, matches, failures: unread } = await findSubjects(reading, search, mayBeDue);
  const { drafts, failures } = await draft(reading, subjects).then(
    (all) => ({ drafts: all, failures: [] }),
    (error: unknown) => {
      if (!isFaultOfMeter(error)) throw error;
      return draftAroundFailures(reading, subjects);
    },
  );
  const others = unread.filter(({ meter }) => failures.every((failure) => failure.meter !== meter));
  return { drafts, matches, failures: [...failures, ...others] };
}
