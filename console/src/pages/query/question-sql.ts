/** The SQL for a question of the explorer. */

import { itemTypeOf, kindOf } from '../../api/column-kinds.js';
import type { ColumnInfo } from '../../api/schema.js';
import { sqlName, sqlText } from '../../api/sql-text.js';
import { PALETTE_SIZE } from '../../ui/palette.js';
import type { Condition, Question } from './question.js';

/** A sampled row stands for several events. A view may have left that weight out. */
function measureSql({ measure, of, columns }: Question): string {
  const weight = columns.some(({ name }) => name === '_sample_interval') ? '_sample_interval' : '1';
  if (measure === 'count' || of === undefined) return `sum(${weight})`;
  const column = sqlName(of.name);
  // A sum of 64-bit integers would wrap around.
  const summed = /Int64/.test(of.type) ? `toInt128(${column})` : column;
  const quantile = (level: number): string => `quantileExactWeighted(${level})(${column}, ${weight})`;
  return {
    sum: `sum(${summed} * ${weight})`,
    average: `avgWeighted(${summed}, ${weight})`,
    min: `min(${column})`,
    max: `max(${column})`,
    median: quantile(0.5),
    p99: quantile(0.99),
    unique: `uniqExact(${column})`,
  }[measure];
}

function literalSql(value: string, type: string): string {
  const kind = kindOf(type);
  if (kind === 'time') return `toDateTime64(${sqlText(value)}, 3, 'UTC')`;
  return kind === 'number' || kind === 'boolean' ? value : sqlText(value);
}

const isNullable = ({ type }: ColumnInfo): boolean => type.includes('Nullable');

function conditionSql({ column, test, value }: Condition): string {
  const name = sqlName(column.name);
  if (test === 'contains') return `positionCaseInsensitiveUTF8(toString(${name}), ${sqlText(value)}) > 0`;
  const itemType = itemTypeOf(column.type);
  const literal = literalSql(value, itemType ?? column.type);
  if (itemType === undefined) {
    const comparison = `${name} ${test} ${literal}`;
    // A row that lacks the value is not that value either.
    return test === '!=' && isNullable(column) ? `(${comparison} OR ${name} IS NULL)` : comparison;
  }
  // A list passes if one of its items does. "Is not" means that none of them is.
  const [prefix, itemTest] = test === '!=' ? ['NOT ', '='] : ['', test];
  return `${prefix}arrayExists(_item -> _item ${itemTest} ${literal}, ${name})`;
}

function conditionsSql({ time, span, conditions }: Question): string[] {
  const period =
    time === undefined || span === 'all' ? [] : [`${sqlName(time.name)} > now() - INTERVAL ${span}`];
  return [...period, ...conditions.map(conditionSql)];
}

const whereSql = (conditions: readonly string[], between: string): string[] =>
  conditions.length === 0 ? [] : [`WHERE ${conditions.join(`${between}AND `)}`];

/** Whether only the largest groups are asked for. Without steps, every group is one row, and the largest come first. */
export const hasTop = ({ by, step, groups }: Question): boolean =>
  by !== undefined && step !== 'none' && groups === 'largest';

/** Keeps the groups that are largest over the whole period. IN would never keep NULL, so that becomes text. */
function topSql(question: Question, by: ColumnInfo): string {
  const key = isNullable(by) ? `ifNull(toString(${sqlName(by.name)}), '\\\\N')` : sqlName(by.name);
  const lines = [
    `SELECT ${key} FROM ${sqlName(question.table)}`,
    ...whereSql(conditionsSql(question), ' '),
    `GROUP BY 1 ORDER BY ${measureSql(question)} DESC, 1 LIMIT ${PALETTE_SIZE}`,
  ];
  return `${key} IN (\n    ${lines.join('\n    ')})`;
}

/** A view's time may be a date, or be in another zone. The explorer's steps are in UTC. */
function timeSql({ name, type }: ColumnInfo): string {
  return /^DateTime(\('UTC'\))?$/.test(type) ? sqlName(name) : `toDateTime(${sqlName(name)}, 'UTC')`;
}

export function buildSql(question: Question): string {
  const { table, columns, measure, by, time, step } = question;
  // An alias would hide a column of its name.
  const alias = (name: string): string =>
    columns.some((column) => column.name === name) ? alias(`${name}_`) : name;
  const value = alias(measure === 'count' ? 'events' : measure);
  const steps = time === undefined || step === 'none' ? [] : [alias(step.toLowerCase())];
  const split = by === undefined ? [] : [sqlName(by.name)];
  const groups = [...steps, ...split];
  const selected = [
    ...steps.map((name) => `toStartOf${step}(${timeSql(time as ColumnInfo)}) AS ${name}`),
    ...split,
    `${measureSql(question)} AS ${value}`,
  ];
  const top = by !== undefined && hasTop(question) ? [topSql(question, by)] : [];
  return [
    `SELECT ${selected.join(', ')}`,
    `FROM ${sqlName(table)}`,
    ...whereSql([...conditionsSql(question), ...top], '\n  '),
    ...(groups.length === 0
      ? []
      : [`GROUP BY ${groups.join(', ')}`, `ORDER BY ${[...steps, `${value} DESC`].join(', ')}`]),
  ].join('\n');
}

/** Gives the period's ends by the server's clock, as `first` and `last` in seconds. All time starts at the first row. */
export function buildPeriodSql({ table, span }: Question, time: ColumnInfo): string {
  const last = 'toUInt32(now()) AS last';
  if (span !== 'all') return `SELECT toUInt32(now() - INTERVAL ${span}) AS first, ${last}`;
  const oldest = `SELECT ${sqlName(time.name)} FROM ${sqlName(table)} ORDER BY ${sqlName(time.name)} LIMIT 1`;
  return `SELECT toUInt32(${timeSql(time)}) AS first, ${last} FROM (${oldest})`;
}
