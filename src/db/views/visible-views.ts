/** The views as one actor may know them. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import type { Sliced } from '../../base/jobs/slices.js';
import { matchesAny } from '../../base/model/globs.js';
import type { State } from '../../storage/state/state.js';
import { type Actor, mayRead } from '../access/actor.js';
import type { RangeSet } from '../query/range-set.js';
import type { View } from './view.js';

function sharesNamespaces({ admin, read }: Actor, patterns: readonly string[]): boolean {
  return (
    admin || read.some((own) => matchesAny(patterns, own)) || patterns.some((each) => matchesAny(read, each))
  );
}

/**
 * Finds a view if the actor may read all that it names. A team's view is only for tokens that read some of the team's
 * namespaces, and a namespace that the actor may read comes before a view of its name.
 */
export function viewFinder(state: State, actor: Actor): (name: string) => View | undefined {
  const known = new Map<string, View | undefined>();
  const isReadable = (name: string): boolean =>
    name === '_all' || mayRead(actor, name) || find(name) !== undefined;
  function find(name: string): View | undefined {
    const view = state.views.get(name);
    if (view === undefined || (state.namespaceIds.has(name) && mayRead(actor, name))) return undefined;
    if (known.has(name)) return known.get(name);
    // So views that read each other come to an end.
    known.set(name, undefined);
    const isShared = view.owner === undefined || sharesNamespaces(actor, view.owner.manage);
    if (isShared && view.reads.every(isReadable)) known.set(name, view);
    return known.get(name);
  }
  return find;
}

/** The texts of the views among these names, and of those that they read. Undefined if there are none. */
export function findViewTexts(
  state: State,
  actor: Actor,
  names: readonly string[],
): Map<string, string> | undefined {
  if (!names.some((name) => state.views.has(name))) return undefined;
  const find = viewFinder(state, actor);
  const texts = new Map<string, string>();
  const wanted = new Set(names);
  for (const name of wanted) {
    const view = find(name);
    if (view === undefined) continue;
    texts.set(name, view.sql);
    for (const read of view.reads) wanted.add(read);
  }
  return texts.size === 0 ? undefined : texts;
}

/** In order of name. */
export function* listVisibleViews(state: State, actor: Actor, names: RangeSet<string>): Sliced<View[]> {
  const find = viewFinder(state, actor);
  const found: View[] = [];
  for (const [from, to] of names) {
    for (const [name, view] of state.views.entries(from)) {
      if (name >= to) break;
      if (find(name) !== undefined) found.push(view);
      yield;
    }
  }
  return found;
}

/** A new namespace would hide the view. A team's view cannot keep a name from another team. */
export function requireNoViewNamed({ views }: State, name: string): void {
  const view = views.get(name);
  if (view === undefined || (view.owner !== undefined && !matchesAny(view.owner.manage, name))) return;
  throw new TallyhouseError('conflict', `${shown(name)} is a view, so no namespace can have that name.`);
}
