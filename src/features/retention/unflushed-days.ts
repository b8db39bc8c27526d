/** A sweep's plan sees only parts. A dry run that may not flush finds the rest here. */

import type { Sliced } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import type { Protection } from '../../storage/state/apply-deletion.js';
import { billedThrough } from '../../storage/state/watermarks.js';
import type { Tenant } from './sweep-plan.js';
import type { DayOutcome, UnflushedDays } from './sweep-result.js';

/** The head's rows that are past their retention, one outcome for each block. */
export function* listUnflushedDays(
  { state, head }: Snapshot,
  tenants: readonly Tenant[],
): Sliced<UnflushedDays> {
  const going: DayOutcome<'retention'>[] = [];
  const spared: DayOutcome<Protection>[] = [];
  for (const { namespace, holding, protector, firstKeptDay } of tenants) {
    const through = billedThrough(state.watermarks, namespace.name);
    for (const { day, rows, data, seq } of head.blocksOf(namespace.id)) {
      yield;
      if (day >= firstKeptDay) continue;
      const stored = { day, rows, bytes: data.length, sections: [] };
      const reason =
        protector?.(day, holding.days.get(day) ?? []) ?? (seq > through ? 'unbilled' : undefined);
      if (reason === undefined) going.push({ namespace, stored, reason: 'retention' });
      else spared.push({ namespace, stored, reason });
    }
  }
  return { going, spared };
}
