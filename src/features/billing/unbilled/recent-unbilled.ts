import { count, shown } from '../../../base/errors/wording.js';
import { DAY_MS } from '../../../base/model/time.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { reportUnbilled } from './unbilled-usage.js';

const RECENT_DAYS = 35;
const RECENT_ENTRIES_MAX = 1000;

export const HOW_TO_BILL_UNBILLED =
  '"tallyhouse billing unbilled" lists it. To bill it, list the subject as a customer or among the "subjects" of one, move a start or an end, or set a default plan.';

/** Selects the usage that has come lately, whenever it happened. */
export function selectRecent({ runs }: State, nowMs: number): { readonly after: number } {
  // A run's id is an index of the log.
  const older = [...runs.values()].findLast(({ startedAt }) => startedAt < nowMs - RECENT_DAYS * DAY_MS);
  return { after: Number(older?.id ?? 0) };
}

/** A sentence on the unbilled usage that has come lately, whenever it happened. Undefined if there is none. */
export async function describeRecentUnbilled(
  reader: SystemReader,
  state: State,
  nowMs: number,
): Promise<string | undefined> {
  const selection = selectRecent(state, nowMs);
  const { usage, hasMore } = await reportUnbilled(reader, state, selection, RECENT_ENTRIES_MAX);
  const [first] = usage;
  if (first === undefined) return undefined;
  const subjects = count(new Set(usage.map(({ subject }) => subject)).size, 'subject');
  const example = `${first.quantity} of ${first.meter} by ${shown(first.subject)} (${first.reason})`;
  return `Usage of ${hasMore ? 'at least ' : ''}${subjects} is billed to no customer, such as ${example}.`;
}
