/**
 * Lists the subjects that may have a draft, a stretch at a time. A page of drafts thus reads its own customers' usage, and not
 * everyone's.
 */

import { type Sliced, slicedSort } from '../../../base/jobs/slices.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { SortedMap } from '../../../storage/state/sorted-map.js';
import type { State } from '../../../storage/state/state.js';
import type { UsageSelection } from '../meters/usage-sql.js';
import { findUnnoticedSubjects, pricedMeters } from './accounts.js';
import { mayBeDue } from './close-periods.js';

/** A stretch has at most so many customers, and as many accounts and memberships. */
const STRETCH_RECORDS_MAX = 1000;
/** JavaScript and the engine order characters from U+D800 up differently. This matches a text from its first such character. */
const SORTED_OTHERWISE = /[\ud800-\uffff].*/s;

/** The subjects after one, up to another. The last stretch has no end. */
interface Stretch {
  readonly after: string;
  readonly last: string | undefined;
}

const isIn = ({ after, last }: Stretch, subject: string): boolean =>
  subject > after && (last === undefined || subject <= last);

function nextRecords<Value>(map: SortedMap<string, Value>, after: string): [string, Value][] {
  const records: [string, Value][] = [];
  for (const [id, value] of map.entries(after))
    if (id !== after && records.push([id, value]) === STRETCH_RECORDS_MAX) break;
  return records;
}

/** The next stretch, with the subjects in it that the state alone shows to be candidates. */
function findKnown(state: State, after: string): { stretch: Stretch; known: string[] } {
  const customers = nextRecords(state.customers, after);
  const accounts = nextRecords(state.accounts, after);
  const memberships = nextRecords(state.memberships, after);
  const ends = [customers, accounts, memberships].flatMap(
    (records) => records[STRETCH_RECORDS_MAX - 1]?.[0] ?? [],
  );
  const known = [
    ...customers,
    ...accounts.filter(
      ([, account]) => mayBeDue(account) || account.isStale || account.carriedMs !== undefined,
    ),
    ...memberships.filter(([, { paysFor }]) => paysFor.length > 0),
  ];
  return { stretch: { after, last: ends.sort()[0] }, known: known.map(([id]) => id) };
}

/** A range in byte order that has all of the stretch. */
const rangeAround = ({ after, last }: Stretch): UsageSelection['subjectRange'] => [
  after.replace(SORTED_OTHERWISE, ''),
  last === undefined || SORTED_OTHERWISE.test(last) ? undefined : last,
];

/** The candidates after `pageAfter`, in order. `reader` must read the snapshot that `state` belongs to. */
export async function* listCandidates(
  reader: SystemReader,
  state: State,
  pageAfter: string,
): AsyncGenerator<string[]> {
  for (let after: string | undefined = pageAfter; after !== undefined; ) {
    const { stretch, known } = findKnown(state, after);
    let all = known;
    for (const meter of pricedMeters(state))
      all = all.concat(await findUnnoticedSubjects(reader, state, meter, rangeAround(stretch)));
    yield await reader.inSlices(sortWithin(stretch, all));
    after = stretch.last;
  }
}

function* sortWithin(stretch: Stretch, subjects: readonly string[]): Sliced<string[]> {
  const distinct = new Set<string>();
  for (const subject of subjects) {
    if (isIn(stretch, subject)) distinct.add(subject);
    yield;
  }
  return yield* slicedSort([...distinct], (a, b) => (a < b ? -1 : 1));
}
