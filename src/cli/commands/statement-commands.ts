import { Command, Option } from 'commander';
import type { Statement, StatementFilter } from '../../api/index.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { parseStatementNumber } from '../flags.js';
import { printPieces } from '../output/print.js';
import {
  formatStatement,
  formatStatements,
  STATEMENT_FORMATS,
  type StatementFormat,
} from '../output/statement-formats.js';
import { fetchPages } from '../pages.js';
import { repriceCommand } from './credit-commands.js';
import { commandGroup } from './report-command.js';

interface StatementFlags extends StoreFlags, Pick<StatementFilter, 'customer' | 'from' | 'to'> {
  readonly format: StatementFormat;
  readonly json?: boolean;
  readonly sql?: boolean;
}

const SQL_HELP = 'in a table of one statement, also print the SQL behind each line';

function printingCommand(
  command: Command,
  example: string,
  find: (
    store: Connection,
    flags: StatementFlags,
    argument: string,
  ) => Promise<Statement> | AsyncIterable<Statement[]>,
): Command {
  return withStoreFlags(command)
    .addOption(new Option('--format <name>', 'how to print').choices(STATEMENT_FORMATS).default('table'))
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .addHelpText('after', `\nExample:\n  tallyhouse statement ${example}`)
    .action(async () => {
      const flags = command.opts<StatementFlags>();
      await withConnection(flags, false, async (store) => {
        const found = await find(store, flags, command.processedArgs[0]);
        await printPieces(
          'lines' in found
            ? formatStatement(found, flags.format, flags.sql)
            : formatStatements(found, flags.format),
        );
      });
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
        fetchPages<Statement>((last) => store.statements({ customer, from, to, after: last?.number ?? 0 })),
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
          ? fetchPages<Statement>((last) => store.drafts({ after: last?.customer }))
          : store.draft(customer),
    ),
    repriceCommand(),
  ]).showHelpAfterError();
}
