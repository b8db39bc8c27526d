import { existsSync, readdirSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Origin } from '../../formats/files/input.js';
import { refusal } from '../../formats/files/refusal.js';
import { withSources } from '../../formats/files/with-sources.js';
import { FILE_FORMATS } from '../../formats/format-table.js';
import { DECIMAL_MARKS } from '../../formats/values/numbers.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { collect } from '../flags.js';
import type { ImportResult } from '../import/import-files.js';
import type { ImportOptions } from '../import/options.js';
import { importReport } from '../output/import-report.js';
import { withProgressBar } from '../output/progress-bar.js';

type ImportFlags = StoreFlags & Omit<ImportOptions, 'onProgress'> & { readonly json?: boolean };

function lineNumber(value: string): number {
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new InvalidArgumentError('Lines count from 1.');
  return Number(value);
}

const EXAMPLES = `
Examples:
  tallyhouse import access.csv --namespace web --timestamp time --index client --data ./data
  tallyhouse import access.log* --namespace web --rejects bad.ndjson --url http://127.0.0.1:7420
  tallyhouse import sales.csv --namespace sales --timezone Europe/Berlin --dry-run

Run again, an import goes on where it stopped, and stores nothing twice.`;

export function importCommand(): Command {
  return withStoreFlags(new Command('import'))
    .description('store the rows of CSV, TSV, NDJSON, JSON, Parquet or Arrow files, or of access logs')
    .argument('[files...]', 'plain or gzipped; - or none reads standard input')
    .addOption(new Option('--namespace <name>', 'put every row in this namespace').conflicts('namespaceFrom'))
    .option('--namespace-from <column>', "take each row's namespace from this column")
    .option('--dry-run', 'check the files, show the mapping and sample rows, and store nothing')
    .option('--rejects <file>', 'write bad rows to this file, and store the others')
    .option(
      '--import-id <name>',
      'store the rows even if they were imported before, under another id or none',
    )
    .option('--json', 'print the result as JSON')
    .optionsGroup('Columns:')
    .option('--index <column>', 'the column to sort by, often the customer')
    .option('--id <column>', "the event's id: a row whose id is stored already is left out")
    .option('--keep <columns>', 'store only these, as A,B,C', collect)
    .option('--skip <columns>', 'leave these out', collect)
    .option('--text <columns>', 'store these as text', collect)
    .option('--number <columns>', 'store these as numbers, even 007 or "12"', collect)
    .addOption(new Option('--decimal <mark>', 'the decimal mark of numbers').choices(DECIMAL_MARKS))
    .optionsGroup('Time:')
    .option('--timestamp <column>', "the rows' time (default: the file's one column of dates)")
    .option('--no-timestamp', 'give the rows the time of their arrival')
    .option('--clock <column>', 'the time of day, if it is apart from the date')
    .option('--timezone <zone>', 'of times that have none, such as Europe/Berlin (default: UTC)')
    .option('--date-format <format>', 'dmy, mdy, ymd, excel, or a pattern such as "DD/MM/YYYY HH:mm"')
    .optionsGroup('Files, where their content does not tell:')
    .addOption(new Option('--format <format>', 'the kind of file').choices(FILE_FORMATS))
    .option('--encoding <name>', 'such as windows-1251 or shift_jis')
    .option('--delimiter <character>', 'between cells, or "tab"')
    .option('--no-quotes', 'take every quote for part of its cell')
    .option('--header-line <number>', 'the line that names the columns', lineNumber)
    .option('--header <names>', 'name the columns yourself, as A,B,C', (names) => names.split(','))
    .option('--rows-at <key>', 'the array of rows, in a file that is one JSON object')
    .addHelpText('after', EXAMPLES)
    .action(async (files: string[], flags: ImportFlags) => {
      if (flags.namespace === undefined && flags.namespaceFrom === undefined)
        throw refusal('Say where the rows go, with --namespace NAME or --namespace-from COLUMN.');
      const startedAt = performance.now();
      const result = await importWithProgress(resolveInputs(files), flags);
      process.stdout.write(
        flags.json
          ? `${JSON.stringify(result)}\n`
          : importReport(result, flags, performance.now() - startedAt),
      );
      if (result.rows > 0 && result.rejected === result.rows) throw refusal('Every row is bad.');
    });
}

function resolveInputs(files: readonly string[]): Origin[] {
  if (files.length === 0 && process.stdin.isTTY) throw refusal('Name the files to import, or pipe one in.');
  if (files.indexOf('-') !== files.lastIndexOf('-')) throw refusal('Standard input can be read only once.');
  return (files.length === 0 ? ['-'] : files).map((file) =>
    file === '-' ? { name: 'standard input', stream: process.stdin } : file,
  );
}

async function importWithProgress(origins: readonly Origin[], flags: ImportFlags): Promise<ImportResult> {
  const { importSources } = await import('../import/import-files.js');
  const { data, url, dryRun } = flags;
  const hasStore =
    url !== undefined || (data !== undefined && existsSync(data) && readdirSync(data).length > 0);
  return withProgressBar((show) =>
    withSources(origins, flags, (sources) => {
      const options: ImportOptions = {
        ...flags,
        onProgress: (phase, share) => show(phase === 'checking' ? 'Checking ' : 'Importing', share),
      };
      if (dryRun && !hasStore) return importSources(sources, undefined, options);
      return withConnection(flags, !dryRun, async (connection) => {
        const result = await importSources(sources, connection, options);
        // A server flushes by itself. Here the next command would have to replay the rows first.
        if (data !== undefined && !dryRun) await connection.flush();
        return result;
      });
    }),
  );
}
