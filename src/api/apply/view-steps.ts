/** The steps of `apply` that set views. */

import { keysOf } from '../../base/jobs/sliced-json.js';
import { type Sliced, slicedMap } from '../../base/jobs/slices.js';
import type { Actor } from '../../db/access/actor.js';
import { VIEW_DEPTH_MAX } from '../../db/sql/inline-views.js';
import { infoOfView } from '../../db/views/operations.js';
import type { View } from '../../db/views/view.js';
import { buildView, checkView, decideView, type ViewDefinition } from '../../db/views/view-definition.js';
import { type Step, withFieldPath } from './step.js';

export function viewStep(actor: Actor, name: string, definition: ViewDefinition): Step & Pick<View, 'reads'> {
  const view = buildView(actor, name, definition);
  return {
    kind: 'view',
    name,
    reads: view.reads,
    decide: decideView(actor, view),
    check: (_, state, readerAt) => checkView(state, view, readerAt),
    view({ views }) {
      const stored = views.get(name);
      return stored && { ...infoOfView(stored), name: null };
    },
  };
}

/** Each comes after the views that it reads, wherever the document has them. */
export function* listViewSteps(
  actor: Actor,
  given: Readonly<Record<string, ViewDefinition>>,
): Sliced<Step[]> {
  const steps = yield* slicedMap(keysOf(given), (name) => {
    try {
      return [name, viewStep(actor, name, given[name] as ViewDefinition)] as const;
    } catch (error) {
      throw withFieldPath(error, { kind: 'view', name });
    }
  });
  const waiting = new Map(steps);
  const ordered: Step[] = [];
  const add = (name: string, depth = 0): void => {
    const step = waiting.get(name);
    if (step === undefined || depth > VIEW_DEPTH_MAX) return;
    waiting.delete(name);
    for (const read of step.reads) add(read, depth + 1);
    ordered.push(step);
  };
  yield* slicedMap(steps, ([name]) => add(name));
  return ordered;
}
