/**
 * What a kept result was computed from. It is dropped once any of that has left the store. Every way of deleting rows or values
 * replaces their parts and flushes the head, so this one rule covers erasures, dropped columns, voids and expired days.
 */

import type { Sliced } from '../../../base/jobs/slices.js';
import { dayOf } from '../../../base/model/time.js';
import type { Section } from '../../../storage/parts/part.js';
import { namespacePartsOf } from '../../../storage/state/catalog.js';
import type { State } from '../../../storage/state/state.js';
import type { FairCache, Weighed } from './fair-cache.js';

export interface Origin {
  readonly sections: readonly Section[];
  /** The log index of the oldest of its rows that were in the head. Infinity if there were none. */
  readonly headSeq: number;
}

export interface Derived extends Weighed {
  readonly origin: Origin;
}

export function isListed({ catalog }: State, { namespaceId, timeMin, file }: Section): boolean {
  const ofDay = namespacePartsOf(catalog, namespaceId).days.get(dayOf(timeMin));
  return ofDay?.some((section) => section.file.key === file.key) ?? false;
}

/** Drops the entries that were computed from a section or from head rows that `state` no longer has. */
export function* dropOutdated<Entry extends Derived>(cache: FairCache<Entry>, state: State): Sliced {
  for (const [tenant, key, { origin }] of cache.list()) {
    let isCurrent = origin.headSeq > state.flushedThrough;
    for (const section of origin.sections) {
      isCurrent &&= isListed(state, section);
      yield;
    }
    if (!isCurrent) cache.delete(tenant, key);
    yield;
  }
}
