/** Writes the SQL condition for the events that a meter counts for one customer between two of its own times. */

import { invalidField } from '../../../base/errors/checked-object.js';
import { shown } from '../../../base/errors/wording.js';
import { isPattern } from '../../../base/model/globs.js';
import { timeText } from '../../../base/model/time.js';
import type { State } from '../../../storage/state/state.js';
import { timeZoneOf } from '../customers/billing-periods.js';
import { sourcesOf } from '../customers/memberships.js';
import { requireExpression } from '../meters/meter-definition.js';
import { requireMeter } from '../meters/meters.js';
import { findNamespacesRead, isByIndex } from '../meters/usage-sql.js';
import { localTimeMs } from '../plans/periods.js';
import type { Meter } from '../records.js';
import { duringSql, gapConditions, isAmongSql } from '../statements/measure-sql.js';
import type { EventChoice } from './requests.js';
import type { CustomerEvents } from './results.js';

function chooseNamespace(state: State, meter: Meter, subjects: readonly string[], given?: string): string {
  const names = isPattern(meter.namespace)
    ? findNamespacesRead(state, meter, { subjects }).map(({ name }) => name)
    : [meter.namespace];
  const chosen = given ?? (names.length === 1 ? names[0] : undefined);
  if (chosen !== undefined && names.includes(chosen)) return chosen;
  throw invalidField('namespace', `expected one of those that ${shown(meter.id)} reads: ${meter.namespace}.`);
}

/** The line break ends a comment that the expression may have. */
const inBrackets = (expression: string): string => `(${expression}${/--|#/.test(expression) ? '\n' : ''})`;

export function chooseEvents(
  state: State,
  customer: string,
  choice: EventChoice,
  nowMs: number,
): CustomerEvents {
  const meter = requireMeter(state, choice.meter);
  const timeZone = timeZoneOf(state, customer);
  const toSecond = (timeMs: number): number => 1000 * Math.ceil(timeMs / 1000);
  const startMs = toSecond(localTimeMs(choice.from, timeZone));
  const endMs = toSecond(Math.min(nowMs, choice.to === undefined ? nowMs : localTimeMs(choice.to, timeZone)));
  if (endMs <= startMs) throw invalidField('from', `expected a time before ${timeText(endMs)}.`);
  if (choice.where !== undefined) requireExpression('where', choice.where);
  const sources = sourcesOf(state, customer, { startMs, endMs });
  const subjects = sources.map(({ subject }) => subject);
  const subjectSql = isByIndex(state, meter) ? 'index1' : `toString${inBrackets(meter.subject)}`;
  const conditions = [
    isAmongSql(subjectSql, subjects),
    ...duringSql('timestamp', { startMs, endMs }),
    ...gapConditions(sources, subjectSql),
    ...[meter.filter, choice.where].flatMap((condition) =>
      condition === undefined ? [] : inBrackets(condition),
    ),
  ];
  return {
    namespace: chooseNamespace(state, meter, subjects, choice.namespace),
    where: conditions.join(' AND '),
  };
}
