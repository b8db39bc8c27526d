/** Statements as a command prints them. A list is printed a page at a time, since all of it may not fit in memory. */

import type { Statement, StatementLine } from '../../api/index.js';
import {
  END_OF_HTML,
  listWorkings,
  localDateOf,
  STATEMENT_CSV_HEADER,
  startOfHtml,
  statementCsv,
  statementHtml,
  sumLines,
  titleOf,
} from '../../api/presentation.js';
import { count, printable } from '../../base/errors/wording.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { drawList } from './list.js';

export const STATEMENT_FORMATS = ['table', 'json', 'csv', 'html'] as const;
export type StatementFormat = (typeof STATEMENT_FORMATS)[number];

type Pages = AsyncIterable<readonly Statement[]> | Iterable<readonly Statement[]>;

interface FileFormat {
  start(firstPage: readonly Statement[]): string;
  item(statement: Statement): string;
  readonly separator: string;
  readonly end: string;
}

const FILE_FORMATS: Readonly<Record<Exclude<StatementFormat, 'table'>, FileFormat>> = {
  json: { start: () => '[', item: (statement) => JSON.stringify(statement), separator: ',', end: ']\n' },
  csv: { start: () => STATEMENT_CSV_HEADER, item: statementCsv, separator: '', end: '' },
  html: { start: startOfHtml, item: statementHtml, separator: '', end: END_OF_HTML },
};

const periodOf = ({ periodStart, periodEnd, timeZone }: Statement): string =>
  [Date.parse(periodStart), Date.parse(periodEnd) - 1]
    .map((timeMs) => localDateOf(timeMs, timeZone))
    .join(' to ');

/** A line, and under it a row for each step of its workings. */
function toRows(line: StatementLine): { item: string; quantity?: string; amount?: string }[] {
  const { description, quantity, amount, adjusts } = line;
  const quantities = [adjusts?.billedQuantity, quantity].flatMap((each) => each ?? []);
  return [
    { item: description, quantity: quantities.join(' → '), amount },
    ...listWorkings(line).map((step) => ({ item: `  ${step}` })),
  ];
}

function describeQueries({ description, sql, eventsSql }: StatementLine): string[] {
  if (sql === undefined) return [];
  const events = eventsSql === undefined ? [] : ['-- Its events', `${eventsSql};`];
  return ['', `-- ${description}`, `${sql};`, ...events];
}

function describeOne(statement: Statement, withSql = false): string {
  const { customer, plan, planVersion, currency, lines, total, invoice } = statement;
  const table = drawList(lines.flatMap(toRows), '', {
    item: ({ item }) => item,
    quantity: ({ quantity = '' }) => quantity,
    [currency]: ({ amount = '' }) => amount,
  });
  const title = `${titleOf(statement)} for ${customer}, ${periodOf(statement)}, plan ${plan} v${planVersion}`;
  const rest = [`Total: ${total} ${currency}`];
  if (invoice !== undefined)
    rest.push(`Stripe (${invoice.mode}): ${[invoice.status, invoice.id].filter(Boolean).join(', ')}`);
  const queries = withSql ? lines.flatMap(describeQueries) : [];
  return `${printable(title)}\n${table}${[...rest, ...queries].map(printable).join('\n')}\n`;
}

async function* asTable(pages: Pages): AsyncGenerator<string> {
  const summaries: Statement[] = [];
  for await (const page of pages) summaries.push(...page.map((statement) => ({ ...statement, lines: [] })));
  yield describeAll(summaries);
}

function describeAll(statements: readonly Statement[]): string {
  const table = drawList(statements, '', {
    number: ({ number, status }) => String(number ?? status),
    customer: ({ customer }) => customer,
    period: periodOf,
    plan: ({ plan }) => plan,
    total: ({ total, currency }) => `${total} ${currency}`,
  });
  const totals = [...groupBy(statements, ({ currency }) => currency)].map(([currency, inCurrency]) => {
    const amounts = inCurrency.map(({ total }) => ({ amount: total }));
    return `, ${sumLines(amounts, currency)} ${currency}`;
  });
  return `${table}${count(statements.length, 'statement')}${totals.join('')}\n`;
}

async function* asFile(pages: Pages, { start, item, separator, end }: FileFormat): AsyncGenerator<string> {
  let hasStarted = false;
  for await (const page of pages) {
    yield (hasStarted ? separator : start(page)) + page.map(item).join(separator);
    hasStarted = true;
  }
  yield (hasStarted ? '' : start([])) + end;
}

/** No page may be empty. */
export function formatStatements(pages: Pages, format: StatementFormat): AsyncIterable<string> {
  return format === 'table' ? asTable(pages) : asFile(pages, FILE_FORMATS[format]);
}

export function formatStatement(
  statement: Statement,
  format: StatementFormat,
  withSql?: boolean,
): Iterable<string> | AsyncIterable<string> {
  if (format === 'table') return [describeOne(statement, withSql)];
  return format === 'json' ? [`${JSON.stringify(statement)}\n`] : formatStatements([[statement]], format);
}
