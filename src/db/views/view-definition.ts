/** Checks a view's definition, and decides to store it. */

import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { quoteText } from '../../base/engine/quote.js';
import { checkObject, invalidField } from '../../base/errors/checked-object.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { isNamespaceName } from '../../base/model/row.js';
import { type Decide, recording } from '../../storage/decision.js';
import { withRecords } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { type Actor, mayRead } from '../access/actor.js';
import { ownerFor, requireRoomInTeam } from '../access/teams.js';
import { DESCRIPTION, isSameRecord, requireRoom } from '../named-records.js';
import { parseAndCheck, summarize } from '../query/parsed-statement.js';
import { reasonOf, type SystemReader } from '../query/system-reader.js';
import { budgetForSaving } from '../sql/budget.js';
import { type DataType, parseDataTypeText } from '../sql/data-types.js';
import { listParameters } from '../sql/parameters.js';
import { SqlError } from '../sql/sql-error.js';
import type { View } from './view.js';

const VIEWS_MAX = 50_000;
const VIEW_LENGTH_MAX = 65_536;

export const VIEW_DEFINITION = requestSchema({
  /** One SELECT. It may have parameters, written `{name:Type}`. */
  sql: z.string().max(VIEW_LENGTH_MAX),
  description: DESCRIPTION,
});
export interface ViewDefinition extends Given<typeof VIEW_DEFINITION> {}

const SAMPLES: readonly (readonly [family: RegExp, text: string])[] = [
  [/^Array$/, '[]'],
  [/^Map$/, '{}'],
  [/^(Date|TIMESTAMP)/, '2000-01-01'],
  [/^UUID$/, '00000000-0000-0000-0000-000000000000'],
  [/^IPv/, '0.0.0.0'],
];

/** Some value of the type, as text. */
function sampleOf({ family, inner }: DataType): string {
  if (family === 'Tuple') return `(${inner.map((type) => quoteText(sampleOf(type)))})`;
  if (/^(Nullable|LowCardinality)$/.test(family) && inner[0] !== undefined) return sampleOf(inner[0]);
  return SAMPLES.find(([pattern]) => pattern.test(family))?.[1] ?? '1';
}

/** Values with which the view's text can be planned. */
export function sampleValuesOf({ parameters }: Pick<View, 'parameters'>): Record<string, string> {
  const sample = ([name, type]: [string, string]): string[] => [name, sampleOf(parseDataTypeText(type, 0))];
  return Object.fromEntries(Object.entries(parameters).map(sample));
}

function readParameters(sql: string): View['parameters'] {
  const types = new Map<string, string>();
  for (const { name, type } of listParameters(sql)) {
    if (type === undefined) throw invalidField('sql', "a view's parameter cannot be an Identifier.");
    if ((types.get(name) ?? type.text) !== type.text)
      throw invalidField('sql', `the parameter ${shown(name)} has two types.`);
    types.set(name, type.text);
  }
  return Object.fromEntries(types);
}

function asFaultOfSql(error: unknown): unknown {
  const isInSql = error instanceof SqlError || hasType(error, 'invalid-sql');
  return isInSql ? invalidField('sql', reasonOf(error)) : error;
}

/** All that follows from the text alone. */
export function buildView(actor: Actor, id: string, definition: ViewDefinition): View {
  if (!isNamespaceName(id))
    throw invalidField('name', 'expected up to 128 letters, digits, "_" and "-", as for a namespace.');
  const { sql, description = '' } = checkObject(VIEW_DEFINITION, definition);
  try {
    const parameters = readParameters(sql);
    const params = sampleValuesOf({ parameters });
    const { kind, format, tables } = summarize(
      parseAndCheck({ sql, params, dialect: 'native' }, budgetForSaving()),
    );
    if (kind !== 'select' || format !== undefined)
      throw invalidField('sql', 'expected a SELECT, without FORMAT.');
    return {
      id,
      sql,
      description,
      reads: [...new Set(tables)],
      parameters,
      owner: ownerFor(actor),
    };
  } catch (error) {
    throw asFaultOfSql(error);
  }
}

/** Refuses a name that the actor cannot give to a view. */
function requireFreeName(state: State, actor: Actor, name: string): void {
  requireRoomInTeam(state, actor, 'view', name);
  requireRoom(state.views, 'view', name, VIEWS_MAX);
  if (state.namespaceIds.has(name) && mayRead(actor, name))
    throw invalidField('name', `${shown(name)} is a namespace.`, 'conflict');
}

/** Plans the view with the reader's rights, and reads no row. Without parameters, the engine checks it too. */
export async function checkView(
  state: State,
  view: View,
  readerAt: (state: State) => SystemReader,
): Promise<void> {
  if (view.reads.includes(view.id)) throw invalidField('sql', 'a view cannot read itself.');
  const reader = readerAt(withRecords(state, { put: { views: [view] } }));
  const values = sampleValuesOf(view);
  try {
    const hasParameters = Object.keys(values).length > 0;
    await reader.rows(`${hasParameters ? 'EXPLAIN' : 'DESCRIBE'} ${view.sql}`, undefined, values);
  } catch (error) {
    throw asFaultOfSql(error);
  }
}

export function decideView(actor: Actor, view: View): Decide {
  return (state) => {
    const { id: target, sql, description } = view;
    requireFreeName(state, actor, target);
    const old = state.views.get(target);
    if (isSameRecord(old, view)) return undefined;
    const action = old === undefined ? 'view.create' : 'view.change';
    return recording({ put: { views: [view] } }, { action, target, details: { sql, description } });
  };
}
