/** What becomes of meters when a column that they name is renamed or dropped. */

import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { type AnySlot, hasFixedMeaning } from '../../../base/model/columns.js';
import { isPattern } from '../../../base/model/globs.js';
import type { Schema } from '../../../base/model/schema.js';
import { MISFITS_SUFFIX } from '../../../base/model/typed-fields.js';
import type { NamespaceChanges } from '../../../db/namespaces/namespace-changes.js';
import { writeName } from '../../../db/sql/replace-names.js';
import { findMeters } from '../../../storage/state/counting-meters.js';
import { namespacesOfMeter } from '../../../storage/state/meter-scope.js';
import type { Namespace } from '../../../storage/state/namespace.js';
import { findNamespace, type State } from '../../../storage/state/state.js';
import type { FormerMeasure, Meter } from '../records.js';
import { replaceColumns } from './column-uses.js';
import { expressionsOfMeter } from './meter-definition.js';
import { findColumnsIn, findColumnsRead, findPlaceRead } from './meter-rows.js';
import { historyOf } from './meters.js';

type Expressions = Omit<FormerMeasure, 'through'>;

const findFormerColumns = (meter: Meter): string[] =>
  historyOf(meter).formers.flatMap((former) =>
    expressionsOfMeter(former).flatMap(([, text]) => findColumnsIn(text)),
  );

function refusal(meter: Meter, why: string): TallyhouseError {
  return new TallyhouseError('conflict', `The meter ${shown(meter.id)} ${why}`);
}

/** A group keeps its name, since prices refer to it. */
function renameIn<Kind extends Expressions>(
  meter: Meter,
  measure: Kind,
  renames: ReadonlyMap<string, string>,
): Kind {
  const rename = (text: string): string => {
    const renamed = replaceColumns(text, ({ name, identifier }) => {
      const next = renames.get(name);
      // A list of groups has each dotted name in quotes, and the same list applied again must change nothing.
      const isQuoted = text === `"${name}"` && identifier.parts.length === 1 && next?.includes('.');
      return next && writeName(next, isQuoted);
    });
    if (findColumnsIn(renamed).length === findColumnsIn(text).length) return renamed;
    throw refusal(meter, 'has the new name as the parameter of a lambda. Change that first.');
  };
  const { filter, value, subject, groupBy } = measure;
  return {
    ...measure,
    filter: filter && rename(filter),
    value: value && rename(value),
    subject: rename(subject),
    groupBy: groupBy.map(([name, text]) => [name, rename(text)]),
  };
}

/**
 * The meters that name a column, with its new name. They count as before, so they keep their rollups. `scope` has the
 * namespaces in which the rename is asked for.
 */
export function renameInMeters(
  state: State,
  scope: readonly Namespace[],
  renames: ReadonlyMap<string, string>,
): Meter[] {
  const ids = new Set(scope.map(({ id }) => id));
  const hasColumn = ({ columns }: Namespace): boolean =>
    [...renames.keys()].some((name) => columns.has(name));
  const meters = new Set(scope.filter(hasColumn).flatMap(({ name }) => findMeters(state, name)));
  return [...meters].flatMap((meter) => {
    const read = [...findColumnsRead(meter), ...findFormerColumns(meter)];
    const names = [...renames].filter(([from]) => read.includes(from)).flat();
    if (names.length === 0) return [];
    const other = namespacesOfMeter(state, meter).find(
      ({ id, columns }) => !ids.has(id) && names.some((name) => columns.has(name)),
    );
    if (other !== undefined)
      throw refusal(
        meter,
        `reads ${other.name} too. Rename the column in all of ${shown(meter.namespace)} at once.`,
      );
    const history = meter.history && {
      ...meter.history,
      formers: meter.history.formers.map((former) => renameIn(meter, former, renames)),
    };
    const pairs = [
      ...(meter.renamed ?? []),
      ...names.filter((name) => renames.has(name)).map((name) => [name, name]),
    ];
    const renamed = pairs.map(([name = '', former = '']) => [renames.get(name) ?? name, former] as const);
    return [{ ...renameIn(meter, meter, renames), history, ...(isPattern(meter.namespace) && { renamed }) }];
  });
}

/**
 * Refuses to drop slots that a meter reads. It returns the meters that read them only before their last change. Those can
 * no longer tell how they counted their earlier rows, so they forget it, and a void of such rows is refused.
 */
export function dropFromMeters(state: State, namespace: Namespace, slots: readonly AnySlot[]): Meter[] {
  return findMeters(state, namespace.name).flatMap((meter) => {
    const isDropped = (name: string): boolean => {
      const place = findPlaceRead(meter, namespace, name);
      return slots.some((slot) => slot === place?.slot || slot === place?.misfits);
    };
    const read = findColumnsRead(meter).find(isDropped);
    if (read !== undefined) throw refusal(meter, `reads ${shown(read)}. Change or delete it first.`);
    if (!findFormerColumns(meter).some(isDropped)) return [];
    const { through } = historyOf(meter).formers.at(-1) as FormerMeasure;
    const value = meter.value && '0';
    const none = { filter: '0', value, subject: 'index1', groupBy: [], useSampleInterval: false, through };
    return [{ ...meter, history: { formers: [none], unknownUntilMs: meter.updatedAt } }];
  });
}

/**
 * The first of these columns or slots whose change could change what a meter of the namespace counts. That is one that a meter
 * reads under any name, or once did; the object around such a one, which as text would keep its fields; or a name of the time or the id.
 */
export function findMetered(
  state: State,
  namespace: string,
  { columns, formerNames = {} }: Pick<Schema, 'columns' | 'formerNames'>,
  asked: readonly string[],
): string | undefined {
  const meters = asked.length === 0 ? [] : findMeters(state, namespace);
  if (meters.length === 0) return undefined;
  const slotOf = (name: string): string => columns.get(name) ?? name;
  const read = meters.flatMap((meter) => [
    ...findColumnsRead(meter),
    ...findFormerColumns(meter),
    ...(meter.renamed ?? []).flat(),
  ]);
  const slots = new Set(read.map(slotOf));
  const names = [
    ...new Set(read),
    ...[...columns.keys()].filter((name) => slots.has(slotOf(name))),
    ...Object.keys(formerNames).filter((former) => slots.has(slotOf(formerNames[former] as string))),
  ];
  return asked.find(
    (column) =>
      hasFixedMeaning(slotOf(column) as AnySlot) ||
      slots.has(slotOf(column)) ||
      names.some(
        (name) =>
          name === column || name.startsWith(`${column}.`) || column.startsWith(name + MISFITS_SUFFIX),
      ),
  );
}

/** A name for the time, the namespace or `event_id` can be removed at any time, and a meter would then read it as missing. */
export function requireMeteredNamesKept(
  state: State,
  name: string,
  { columns = {} }: NamespaceChanges,
): void {
  const namespace = findNamespace(state, name);
  const changed = Object.entries(columns).flatMap(([column, given]) => {
    const slot = namespace?.columns.get(column);
    return slot !== undefined && hasFixedMeaning(slot) && given !== slot ? column : [];
  });
  for (const meter of changed.length === 0 ? [] : findMeters(state, name)) {
    const read = findColumnsRead(meter).find((column) => changed.includes(column));
    if (read !== undefined) throw refusal(meter, `reads ${shown(read)}. Change or delete it first.`);
  }
}
