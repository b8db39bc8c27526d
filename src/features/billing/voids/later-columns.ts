/**
 * A column that does not exist yet has no type, so `toString(tier)` is '' before the first row has it, and '0' afterwards.
 * An older row was counted in the one way or the other, depending on when it was rolled up, and nothing records which.
 */

import { hasType } from '../../../base/errors/tallyhouse-error.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { Namespace } from '../../../storage/state/namespace.js';
import type { State } from '../../../storage/state/state.js';
import { listEarlierReadings } from '../meters/meter-rows.js';
import type { MeterValues } from '../meters/meter-values.js';
import type { Meter } from '../records.js';
import type { RowSource } from '../rollups/bad-rows.js';

/** The SQL of what decides whether a row counts, and for whom and in which group. */
const listChoices = ({ filter, subject, groups }: MeterValues): string[] => [
  `ifNull(${filter?.sql ?? 1}, 0) != 0`,
  ...[subject, ...groups].map((value) => value.sqlOr("''")),
];

/** Whether one of these rows of the namespace may have been counted under another subject or group than it has now. */
export async function mayHaveMoved(
  reader: SystemReader,
  state: State,
  meter: Meter,
  namespace: Namespace,
  { table, conditions, hints, values }: RowSource,
): Promise<boolean> {
  const now = listChoices(values);
  for (const earlier of listEarlierReadings(state, meter, namespace)) {
    for (const [position, sql] of listChoices(earlier.values).entries()) {
      if (sql === now[position]) continue;
      const differs = [...conditions, `_seq < ${earlier.before}`, `(${sql}) != (${now[position]})`];
      const found = await reader
        .rows(`SELECT 1 FROM ${table} WHERE ${differs.join(' AND ')} LIMIT 1`, hints)
        // An expression that cannot run without the column has counted nothing without it.
        .catch((error: unknown) => (hasType(error, 'invalid-sql') ? [] : Promise.reject(error)));
      if (found.length > 0) return true;
    }
  }
  return false;
}
