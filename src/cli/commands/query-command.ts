import { text } from 'node:stream/consumers';
import { Command, InvalidArgumentError, Option } from 'commander';
import { hasFormatClause, isBinaryFormat } from '../../api/dialect.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { hasType, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { printPieces } from '../output/print.js';
import { drawResult, TABLE_INPUT_FORMAT } from '../output/result-table.js';
import { forSpreadsheets, forTerminal } from '../output/safe-output.js';
import { measureWidth } from '../output/text-width.js';
import { exampleHelp } from './report-command.js';

const EXCERPT_WIDTH = 100;

interface QueryFlags extends StoreFlags {
  readonly format: string;
  readonly json?: boolean;
  readonly param?: Record<string, string>;
}

function addParameter(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = pair.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write it as NAME=VALUE.');
  return { ...earlier, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}

export function queryCommand(): Command {
  return withStoreFlags(new Command('query'))
    .description('run SQL')
    .argument('<sql>', 'one statement, or - to read it from standard input')
    .option(
      '--format <format>',
      'Table, JSON, JSONEachRow, CSVWithNames, Parquet, or another of system.formats',
      'Table',
    )
    .addOption(new Option('--json', 'the same as --format JSON').conflicts('format'))
    .option('--param <name=value>', 'the value of {name:Type}; may be repeated', addParameter)
    .addHelpText(
      'after',
      exampleHelp('query "SELECT namespace, count() FROM _all GROUP BY namespace" --data ./data'),
    )
    .action(async (argument: string, flags: QueryFlags) => {
      const sql = argument === '-' ? await text(process.stdin) : argument;
      try {
        await withConnection(flags, false, (connection) => printResult(connection, sql, flags));
      } catch (error) {
        throw hasType(error, 'invalid-sql') ? withExcerpt(error, sql) : error;
      }
    });
}

async function printResult(
  connection: Connection,
  sql: string,
  { format: given, json, param: params = {} }: QueryFlags,
): Promise<void> {
  const format = json ? 'JSON' : given;
  const wantsTable = /^(table|pretty\w*)$/i.test(format);
  const result = await connection.stream(sql, { format: wantsTable ? TABLE_INPUT_FORMAT : format, params });
  if (isBinaryFormat(result.format) && process.stdout.isTTY) {
    result.body.destroy();
    throw refusal(`${result.format} is binary. Send it to a file, with > FILE.`);
  }
  const isTable = wantsTable && !hasFormatClause(sql, params);
  if (isTable) return printPieces(drawResult(result.body));
  const body = forSpreadsheets(result.body, result.format);
  await printPieces(process.stdout.isTTY ? forTerminal(body) : body);
}

function withExcerpt(error: TallyhouseError, sql: string): TallyhouseError {
  const { line, column } = error.details;
  if (line === undefined || column === undefined) return error;
  const characters = [...(sql.split(/\r\n?|\n/)[line - 1] ?? '').replaceAll('\t', ' ')];
  const start = Math.max(0, column - 1 - EXCERPT_WIDTH / 2);
  const before = printable(characters.slice(start, column - 1).join(''));
  const after = printable(characters.slice(column - 1, start + EXCERPT_WIDTH).join(''));
  return new TallyhouseError(
    error.type,
    `${error.message}\n\n  ${before}${after}\n  ${' '.repeat(measureWidth(before))}^`,
  );
}
