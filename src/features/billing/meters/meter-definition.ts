import { z } from 'zod';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { count, shown } from '../../../base/errors/wording.js';
import { DESCRIPTION } from '../../../db/named-records.js';
import { reasonOf } from '../../../db/query/system-reader.js';
import { buildOutline } from '../../../db/sql/outline.js';
import { parseStatement } from '../../../db/sql/parse.js';
import { printConstant } from '../../../db/sql/printer.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import type { Expression } from '../../../db/sql/syntax.js';
import { descendantsOf } from '../../../db/sql/walk.js';
import { GROUPS_MAX } from '../../../storage/state/system-namespaces.js';
import { AGGREGATIONS, type Aggregation, type Measure } from '../records.js';

const EXPRESSION_LENGTH_MAX = 8192;
const METADATA_MAX = 100;
const GROUP_NAME = /^[A-Za-z][\w.-]{0,63}$/;

/** Its texts are SQL expressions over the namespace's rows, such as `bytes` or `status < 500`. */
export interface MeterDefinition {
  /** A name, or a pattern such as `team-*`, which also covers namespaces that are made later. */
  readonly namespace: string;
  readonly aggregation: Aggregation;
  readonly filter?: string;
  /** For all but `count`. */
  readonly value?: string;
  /** Whose usage a row is. By default `index1`. */
  readonly subject?: string;
  /** Columns, or expressions by name. */
  readonly groupBy?: readonly string[] | Readonly<Record<string, string>>;
  /** Whether a row counts `_sample_interval` times. True by default. */
  readonly useSampleInterval?: boolean;
  /** Whether it counts the rows that are stored already. True by default. */
  readonly backfill?: boolean;
  /** For `latest`: whether a period without usage has the last value from before it. False by default. */
  readonly carryForward?: boolean;
  readonly description?: string;
  readonly metadata?: Readonly<Record<string, string>>;
}

export const EXPRESSION = z
  .string('expected a column or an SQL expression, as text')
  .trim()
  .min(1)
  .max(EXPRESSION_LENGTH_MAX, `expected at most ${count(EXPRESSION_LENGTH_MAX, 'character')}`);

export const METER_DEFINITION = z.strictObject({
  namespace: z.string('expected the name of a namespace, or a pattern'),
  aggregation: z.enum(AGGREGATIONS, `expected one of ${AGGREGATIONS.join(', ')}`),
  filter: EXPRESSION.optional(),
  value: EXPRESSION.optional(),
  subject: EXPRESSION.optional(),
  groupBy: z
    .union(
      [z.array(z.string()), z.record(z.string(), EXPRESSION)],
      'expected a list of columns, or expressions by name',
    )
    .optional(),
  useSampleInterval: z.boolean().optional(),
  backfill: z.boolean().optional(),
  carryForward: z.boolean().optional(),
  description: DESCRIPTION,
  metadata: z
    .record(z.string().max(256), z.string().max(4096))
    .refine((all) => Object.keys(all).length <= METADATA_MAX, `expected at most ${METADATA_MAX} keys`)
    .optional(),
});

/**
 * The text is pasted into larger SQL, so it must be exactly one expression. Its value must depend on the row
 * alone.
 */
export function requireExpression(field: string, text: string): void {
  let expression: Expression | undefined;
  try {
    const { command } = parseStatement(`SELECT ${text}\n`);
    parseStatement(`SELECT (${text}\n)`);
    if (command.kind === 'select' && command.query.kind === 'select' && command.query.items.length === 1)
      [expression] = command.query.items;
    if (
      expression === undefined ||
      [...descendantsOf(expression)].some(({ kind }) => ['subquery', 'alias', 'star'].includes(kind))
    )
      throw invalidField(field, 'expected one expression, without a subquery or an alias.');
    if ('query' in command && buildOutline(command.query).isRandom)
      throw invalidField(field, 'it may not be random.');
    if (printConstant(expression, 0) !== printConstant(expression, 1e12))
      throw invalidField(field, 'it may not depend on the present time.');
  } catch (error) {
    throw error instanceof SqlError ? invalidField(field, reasonOf(error)) : error;
  }
}

/** Each of a meter's expressions, with the field that gave it. They come in the order of `MeterValues.all`. */
export function expressionsOfMeter({
  filter,
  value,
  subject,
  groupBy,
}: Pick<Measure, 'filter' | 'value' | 'subject' | 'groupBy'>): (readonly [field: string, text: string])[] {
  const single = Object.entries({ filter, subject, value }).flatMap(([field, text]) =>
    text === undefined ? [] : [[field, text] as const],
  );
  return [...single, ...groupBy.map(([name, text]) => [`groupBy.${name}`, text] as const)];
}

/** Checks a definition, and fills in its defaults. */
export function parseMeasure(definition: MeterDefinition): Measure {
  const {
    namespace,
    aggregation,
    filter,
    value,
    subject = 'index1',
    groupBy = [],
    useSampleInterval = true,
    backfill = true,
    carryForward,
  } = checkObject(METER_DEFINITION, definition);
  if (carryForward && aggregation !== 'latest')
    throw invalidField('carryForward', 'only a latest meter has a last value to carry on.');
  if ((aggregation === 'count') !== (value === undefined))
    throw invalidField(
      'value',
      value === undefined
        ? `${aggregation} needs one, such as a column.`
        : 'count takes none; use filter to choose rows.',
    );
  const groups = Array.isArray(groupBy)
    ? groupBy.map((name) => [name, /^\w+$/.test(name) ? name : `"${name}"`] as const)
    : Object.entries(groupBy);
  if (groups.length > GROUPS_MAX) throw invalidField('groupBy', `expected at most ${GROUPS_MAX}.`);
  for (const [at, [name]] of groups.entries()) {
    if (!GROUP_NAME.test(name) || name === 'subject' || groups.findIndex(([other]) => other === name) < at)
      throw invalidField(
        'groupBy',
        `${shown(name)} cannot name a group. Give it a plain name of its own, as in {"region": "lower(blob3)"}.`,
      );
  }
  const measure = {
    namespace,
    aggregation,
    filter,
    value,
    subject,
    groupBy: groups,
    useSampleInterval,
    backfill,
  };
  for (const [field, text] of expressionsOfMeter(measure)) requireExpression(field, text);
  return measure;
}
