/**
 * The columns of views, for the system tables. They follow from the reader's rights and from the namespaces as they are now, and
 * only the engine knows their types. So each view is described anew for whoever asks.
 */

import { hasType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import type { Sliced } from '../../base/jobs/slices.js';
import { matchesAny } from '../../base/model/globs.js';
import type { State } from '../../storage/state/state.js';
import type { Actor } from '../access/actor.js';
import type { View, ViewColumn, ViewColumns } from '../views/view.js';
import { listVisibleViews } from '../views/visible-views.js';
import type { SystemTableDraft } from './draft.js';
import { TEXTS } from './range-set.js';

const DESCRIBED_VIEWS_MAX = 1000;

/** Whether a team other than the actor's set the view. A token that was given some of a team's namespaces counts as the team's. */
const isOfOtherTeam = ({ admin, read }: Actor, { owner }: View): boolean =>
  owner !== undefined && (admin || !read.some((pattern) => matchesAny(owner.manage, pattern)));

/**
 * The views whose columns these tables list. One with parameters has none, since their values may decide its types. Another
 * team's is listed only by its name or a prefix, so that no team can make a listing of everything slow, or too long.
 */
export function* listViewsToDescribe(
  tables: readonly SystemTableDraft[],
  state: State,
  actor: Actor,
): Sliced<string[]> {
  const listing = tables.filter(({ table }) => /^(information_schema\.)?columns$/.test(table.name));
  const ranges = TEXTS.union(listing.map(({ names }) => names));
  const isChosen = ranges.every(([from, to]) => from !== TEXTS.least && to !== TEXTS.beyond);
  const isListed = (view: View): boolean =>
    Object.keys(view.parameters).length === 0 && (isChosen || !isOfOtherTeam(actor, view));
  const names = (yield* listVisibleViews(state, actor, ranges)).filter(isListed).map(({ id }) => id);
  if (names.length <= DESCRIBED_VIEWS_MAX) return names;
  const message = `system.columns lists up to ${count(DESCRIBED_VIEWS_MAX, 'view')}. Choose with WHERE table = '…'.`;
  throw new TallyhouseError('too-large', message);
}

/** A view that fails has no columns, so that it keeps no other table from being listed. */
export async function describeViews(
  names: readonly string[],
  describe: (name: string) => Promise<ViewColumn[]>,
  signal: AbortSignal,
): Promise<ViewColumns> {
  const described = new Map<string, ViewColumn[]>();
  for (const name of names) {
    const columns = await describe(name).catch((error: unknown) => {
      signal.throwIfAborted();
      if ((['overloaded', 'rate-limited', 'unavailable'] as const).some((type) => hasType(error, type)))
        throw error;
      return [];
    });
    described.set(name, columns);
  }
  return described;
}
