import { reasonOf } from '../../../db/query/system-reader.js';
import type { State } from '../../../storage/state/state.js';
import { isFaultOfMeter } from '../meters/usage-sql.js';
import type { Meter } from '../records.js';
import type { MeterFailure } from './results.js';

/** For a `catch`. It throws any error again that is not the meter's own fault. */
export function toMeterFailure(
  { customers }: State,
  { id }: Meter,
  error: unknown,
  subjects: readonly string[] = [],
): MeterFailure {
  if (!isFaultOfMeter(error)) throw error;
  return {
    meter: id,
    message: reasonOf(error),
    customers: subjects.map((subject) => ({ subject, name: customers.get(subject)?.name ?? null })),
  };
}
