/** The steps of `apply` that rename and drop columns. Applied again, they find nothing left to do. */

import { z } from 'zod';
import { invalidField } from '../../base/errors/checked-object.js';
import { shown } from '../../base/errors/wording.js';
import { isPattern } from '../../base/model/globs.js';
import { isDroppedBy, listDroppedNames } from '../../base/model/mend-columns.js';
import { EMPTY_SCHEMA } from '../../base/model/schema.js';
import type { Actor } from '../../db/access/actor.js';
import type { SystemReader } from '../../db/query/system-reader.js';
import { requireSelect } from '../../features/alerts/sql-check.js';
import { stateAfter } from '../../storage/decision.js';
import { namespacesOfMeter } from '../../storage/state/meter-scope.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import type { Step } from '../apply/step.js';
import { type ColumnsDecision, decideDrop, decideRename } from './column-decisions.js';

export interface ColumnMends {
  /** New names by old ones. The meters, alerts and views that name a column follow it. */
  readonly renameColumns?: Readonly<Record<string, string>>;
  /** These are dropped with their values, whenever they exist. */
  readonly dropColumns?: readonly string[];
}

export const COLUMN_MENDS = {
  renameColumns: z.record(z.string(), z.string('expected the new name')).optional(),
  dropColumns: z.array(z.string(), 'expected a list of columns').optional(),
};

interface Given extends ColumnMends {
  readonly columns?: Readonly<Record<string, string | null>>;
}

const findMatching = (state: State, target: string): Namespace[] =>
  namespacesOfMeter(state, { namespace: target });

/** Has the engine check the alerts that a rename has rewritten. */
async function checkRenamedAlerts(
  readerAt: (state: State) => SystemReader,
  state: State,
  decision: ColumnsDecision,
): Promise<void> {
  const reader = readerAt(stateAfter(state, decision, 0));
  for (const alert of decision.entry.put?.alerts ?? []) {
    if (alert.kind !== 'sql') continue;
    await requireSelect(reader, alert.sql).catch((error: Error) => {
      const reason = `the alert ${shown(alert.id)} would fail, so change it first. ${error.message}`;
      throw invalidField('name', reason, 'conflict');
    });
  }
}

/** With `isDue`, it does nothing in a state for which that is false. */
export function renameStep(
  actor: Actor,
  target: string,
  from: string,
  to: string,
  isDue?: (state: State) => boolean,
): Step {
  // A decision copies the columns of up to thousands of namespaces, and is asked for several times.
  const decisions = new WeakMap<State, ColumnsDecision>();
  const decide = (state: State): ColumnsDecision | undefined => {
    if (isDue?.(state) === false) return undefined;
    const decision = decisions.get(state) ?? decideRename(state, actor, target, from, to);
    decisions.set(state, decision);
    return decision;
  };
  return {
    kind: 'column',
    name: `${from} of ${target}`,
    path: `namespaces.${target}.renameColumns.${from}`,
    decide,
    view: (state) => ({
      name: findMatching(state, target).some(({ columns }) => columns.has(from)) ? from : to,
    }),
    check: (_, state, readerAt) => checkRenamedAlerts(readerAt, state, decide(state) as ColumnsDecision),
    describeEffect(before) {
      const put = decide(before)?.entry.put ?? {};
      const carried = (['meter', 'alert', 'view'] as const).flatMap((noun) =>
        (put[`${noun}s`] ?? []).map(({ id }) => `${noun} ${id}`),
      );
      return carried.length === 0 ? null : `These follow it: ${carried.join(', ')}.`;
    },
  };
}

export function listRenameSteps(
  actor: Actor,
  target: string,
  { renameColumns = {}, columns = {} }: Given,
): Step[] {
  return Object.entries(renameColumns).map(([from, to]) => {
    if (Object.hasOwn(renameColumns, to))
      throw invalidField(
        `namespaces.${target}.renameColumns`,
        `${shown(to)} is both an old name and a new one.`,
      );
    // If the document gives the old name to a new column, both exist once it has been applied.
    const isWaiting = (namespace: Namespace): boolean =>
      namespace.columns.has(from) && !(Object.hasOwn(columns, from) && namespace.columns.has(to));
    return renameStep(actor, target, from, to, (state) => findMatching(state, target).some(isWaiting));
  });
}

export function listDropSteps(
  state: State,
  actor: Actor,
  target: string,
  { dropColumns = [], ...given }: Given,
): Step[] {
  const path = `namespaces.${target}.dropColumns`;
  const made = [...Object.keys(given.columns ?? {}), ...Object.values(given.renameColumns ?? {})];
  const remade = made.find((name) => dropColumns.some((column) => isDroppedBy(column, name)));
  if (remade !== undefined)
    throw invalidField(path, `${shown(remade)} is also a column to make, so each apply would drop it again.`);
  if (dropColumns.length === 0) return [];
  const names = isPattern(target) ? findMatching(state, target).map(({ name }) => name) : [target];
  return names.flatMap((name) =>
    dropColumns.map((column): Step => {
      const exists = (now: State): boolean =>
        listDroppedNames(findNamespace(now, name) ?? EMPTY_SCHEMA, column).length > 0;
      return {
        kind: 'column',
        name: `${column} of ${name}`,
        path,
        decide: (now, nowMs) => (exists(now) ? decideDrop(now, actor, name, column, '', nowMs) : undefined),
        view: (now) => ({ dropped: !exists(now) }),
        describeEffect: () => 'Its values are deleted for good.',
      };
    }),
  );
}
