import { quoteText } from '../../../base/engine/quote.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import type { Period } from '../plans/periods.js';
import type { Meter } from '../records.js';
import { quantitySql, readUsage, type UsageSelection } from './usage-sql.js';

export type SubjectQuantity = [subject: string, quantity: string, events: number];

/** Measures each subject in a span of its own, in one query. A subject may have one span, and is left out if that has no usage. */
export function measureSubjectSpans(
  reader: SystemReader,
  state: State,
  meter: Meter,
  spans: readonly (Period & { readonly subject: string })[],
  selection: UsageSelection,
): Promise<SubjectQuantity[]> {
  const subjects = spans.map(({ subject }) => subject);
  const bound = (key: keyof Period): string =>
    `transform(subject, [${subjects.map(quoteText)}], [${spans.map((span) => span[key] / 1000)}], 0)`;
  const isWithin = `toUInt32(timestamp) >= ${bound('startMs')} AND toUInt32(timestamp) < ${bound('endMs')}`;
  return readUsage(reader, state, meter, { ...selection, subjects, isLive: true }, ({ sql, hints }) =>
    reader.rows<SubjectQuantity>(quantitySql(meter, `${sql} AND ${isWithin}`, ['subject']), hints),
  );
}
