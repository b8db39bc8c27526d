import type { BatchOptions } from '../../base/model/batch.js';
import { SENT_ID_COLUMN } from '../../base/model/columns.js';
import { findMeters } from '../../storage/state/counting-meters.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { WriteOptions } from './write-options.js';

/**
 * Which values of `event_id` in a write may not be unique. Rows that name their own namespaces are written for Tallyhouse. And
 * where a meter reads, an id in text is billed once whatever its copies hold.
 */
export function chooseDoubtedIds(
  state: State,
  namespace: string | undefined,
  { insert, isFromShipper }: WriteOptions,
): BatchOptions['doubtedIds'] {
  if (namespace === undefined || (insert === undefined && !isFromShipper)) return undefined;
  const isForeign = isFromShipper || findNamespace(state, namespace)?.columns.has(SENT_ID_COLUMN);
  return isForeign && findMeters(state, namespace).length === 0 ? 'all' : 'numbers';
}
