import { Command, Option } from 'commander';
import type { Statement, StatementFilter, StatementLine } from '../../api/index.js';
import {
  listWorkings,
  localDateOf,
  statementsCsv,
  statementsHtml,
  sumLines,
  titleOf,
} from '../../api/presentation.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { count, printable } from '../../base/errors/wording.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { parseStatementNumber } from '../flags.js';
import { drawList } from '../output/list.js';
import { collectPages, fetchPages } from '../pages.js';
import { repriceCommand } from './credit-commands.js';
import { commandGroup } from './report-command.js';

interface StatementFlags extends StoreFlags, Pick<StatementFilter, 'customer' | 'from' | 'to'> {
  readonly format: 'table' | 'json' | 'csv' | 'html';
  readonly json?: boolean;
  readonly sql?: boolean;
}

const SQL_HELP = 'in a table of one statement, also print the SQL behind each line';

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

function printingCommand(
  command: Command,
  example: string,
  find: (store: Connection, flags: StatementFlags, argument: string) => Promise<Statement | Statement[]>,
): Command {
  return withStoreFlags(command)
    .addOption(
      new Option('--format <name>', 'how to print')
        .choices(['table', 'json', 'csv', 'html'])
        .default('table'),
    )
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .addHelpText('after', `\nExample:\n  tallyhouse statement ${example}`)
    .action(async () => {
      const flags = command.opts<StatementFlags>();
      const found = await withConnection(flags, false, (store) =>
        find(store, flags, command.processedArgs[0]),
      );
      const writers = {
        table: () => (Array.isArray(found) ? describeAll(found) : describeOne(found, flags.sql)),
        json: () => `${JSON.stringify(found)}\n`,
        csv: () => statementsCsv([found].flat()),
        html: () => statementsHtml([found].flat()),
      };
      process.stdout.write(writers[flags.format]());
    });
}

export function statementCommand(): Command {
  const list = new Command('list')
    .description('list or export closed statements')
    .option('--customer <subject>', "only this one's")
    .option('--from <date>', 'only those whose period starts from this UTC date on')
    .option('--to <date>', 'and before this one');
  return commandGroup('statement', 'show and export statements, as a table, JSON, CSV or HTML', [
    printingCommand(
      list,
      'list --from 2026-03-01 --format csv --data ./data > march.csv',
      (store, { customer, from, to }) =>
        collectPages(
          fetchPages<Statement>((last) => store.statements({ customer, from, to, after: last?.number ?? 0 })),
        ),
    ),
    printingCommand(
      new Command('show').description('show one').argument('<number>').option('--sql', SQL_HELP),
      'show 17 --format html --data ./data > 17.html',
      (store, _, number) => store.statement(parseStatementNumber(number)),
    ),
    printingCommand(
      new Command('draft')
        .description("show a customer's running period, or list all that are not closed")
        .argument('[customer]')
        .option('--sql', SQL_HELP),
      'draft acme --data ./data',
      (store, _, customer) =>
        customer === undefined
          ? collectPages(fetchPages<Statement>((last) => store.drafts({ after: last?.customer })))
          : store.draft(customer),
    ),
    repriceCommand(),
  ]).showHelpAfterError();
}
