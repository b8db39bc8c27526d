import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import type { Batch } from '../../base/model/batch.js';
import { isFreeSlot } from '../../base/model/schema.js';
import { slotsIn, unionOfSlots } from '../../base/model/slot-set.js';

/**
 * Refuses rows that use a free slot. A slot that has held data is never free again, so an untrusted token
 * could otherwise use them all up, and leave none for new columns.
 */
export function requireNoFreeSlotTaken(batch: Batch): void {
  for (const { namespace, schema, blocks } of batch.namespaces) {
    const written = blocks.reduce((slots, block) => unionOfSlots(slots, block.slots), 0);
    const taken = slotsIn(written).find(
      (slot) => slot !== 'index1' && slot !== 'event_id' && isFreeSlot(schema, slot),
    );
    if (taken === undefined) continue;
    const reason =
      `${taken} is free in ${shown(namespace)}, and a token for one index1 may write only slots that have a name or data. ` +
      'An admin can name the slot, or trust the token.';
    throw new TallyhouseError('forbidden', `${reason} Nothing was stored.`, { field: taken, reason });
  }
}
