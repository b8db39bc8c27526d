import { Command, Option } from 'commander';
import type { Statement, StatementFilter } from '../../api/index.js';
import { statementsCsv, statementsHtml } from '../../api/index.js';
import { localDateOf, totalOfLines } from '../../api/presentation.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, printable, shown } from '../../base/errors/wording.js';
import { groupBy } from '../../base/jobs/group-by.js';
import type { PlaceOptions } from '../connection.js';
import { withConnection, withPlaceOptions } from '../connection.js';
import { allOf, pagesOf } from '../pages.js';
import { commandGroup, tableOf } from './report-command.js';

interface StatementFlags extends PlaceOptions, Pick<StatementFilter, 'customer' | 'from' | 'to'> {
  readonly format: 'table' | 'json' | 'csv' | 'html';
  readonly json?: boolean;
}

const periodOf = ({ periodStart, periodEnd, timeZone }: Statement): string =>
  [Date.parse(periodStart), Date.parse(periodEnd) - 1]
    .map((timeMs) => localDateOf(timeMs, timeZone))
    .join(' to ');

function describeOne(statement: Statement): string {
  const { number, customer, plan, planVersion, currency, lines, total } = statement;
  const table = tableOf(lines, '', {
    item: ({ description }) => description,
    quantity: ({ quantity = '', adjusts }) =>
      adjusts?.billedQuantity === undefined ? quantity : `${adjusts.billedQuantity} → ${quantity}`,
    [currency]: ({ amount }) => amount,
  });
  const title = `${number === null ? 'Draft' : `Statement ${number}`} for ${customer}, ${periodOf(statement)}, plan ${plan} v${planVersion}`;
  return `${printable(title)}\n${table}Total: ${total} ${currency}\n`;
}

function describeAll(statements: readonly Statement[]): string {
  const table = tableOf(statements, '', {
    number: ({ number }) => String(number ?? 'draft'),
    customer: ({ customer }) => customer,
    period: periodOf,
    plan: ({ plan }) => plan,
    total: ({ total, currency }) => `${total} ${currency}`,
  });
  const totals = [...groupBy(statements, ({ currency }) => currency)].map(
    ([currency, own]) =>
      `, ${totalOfLines(
        own.map(({ total }) => ({ amount: total })),
        currency,
      )} ${currency}`,
  );
  return `${table}${count(statements.length, 'statement')}${totals.join('')}\n`;
}

function exporting(
  command: Command,
  example: string,
  find: (store: Connection, flags: StatementFlags, argument: string) => Promise<Statement | Statement[]>,
): Command {
  return withPlaceOptions(command)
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
        table: () => (Array.isArray(found) ? describeAll(found) : describeOne(found)),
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
    exporting(
      list,
      'list --from 2026-03-01 --format csv --data ./data > march.csv',
      (store, { customer, from, to }) =>
        allOf(
          pagesOf<Statement>((last) => store.statements({ customer, from, to, after: last?.number ?? 0 })),
        ),
    ),
    exporting(
      new Command('show').description('show one').argument('<number>'),
      'show 17 --format html --data ./data > 17.html',
      (store, _, number) =>
        /^\d+$/.test(number)
          ? store.statement(Number(number))
          : Promise.reject(
              new TallyhouseError(
                'invalid-argument',
                `Expected a statement's number, not ${shown(number)}. "tallyhouse statement list --customer SUBJECT" has a customer's.`,
              ),
            ),
    ),
    exporting(
      new Command('draft')
        .description("show a customer's running period, or list all that are not closed")
        .argument('[customer]'),
      'draft acme --data ./data',
      (store, _, customer) =>
        customer === undefined
          ? allOf(pagesOf<Statement>((last) => store.drafts({ after: last?.customer })))
          : store.draft(customer),
    ),
  ]).showHelpAfterError();
}
