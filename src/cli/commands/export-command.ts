import { statSync } from 'node:fs';
import { Command, Option } from 'commander';
import { count, printable } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { EXPORT_FORMATS, Export, type ExportFormat } from '../export/export-namespace.js';
import { writeWholeFile } from '../export/write-file.js';
import { parseTime } from '../flags.js';
import { printPieces } from '../output/print.js';
import { withProgressBar } from '../output/progress-bar.js';

interface ExportFlags extends StoreFlags {
  readonly format?: ExportFormat;
  readonly from?: number;
  readonly to?: number;
  readonly force?: boolean;
  readonly json?: boolean;
}

const EXAMPLES = `
Examples:
  tallyhouse export web web.parquet --data ./data
  tallyhouse export web march.csv.gz --from 2026-03-01 --to 2026-04-01 --url http://127.0.0.1:7420`;

export function exportCommand(): Command {
  return withStoreFlags(new Command('export'))
    .description("write a namespace's rows to a file, under its column names")
    .argument('<namespace>')
    .argument('[file]', 'a name that ends in .gz is gzipped; - or none is standard output')
    .addOption(
      new Option('--format <format>', "by default the file's ending, or ndjson on standard output").choices(
        EXPORT_FORMATS,
      ),
    )
    .option('--from <time>', 'the first date or time', parseTime)
    .option('--to <time>', 'the first that is left out', parseTime)
    .option('--force', 'replace the file if it exists')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', EXAMPLES)
    .action(async (namespace: string, given: string | undefined, flags: ExportFlags) => {
      const file = given === '-' ? undefined : given;
      const format = flags.format ?? chooseFormat(file);
      requireWritable(file, format, flags);
      const { rows, columns } = await withProgressBar((show) =>
        withConnection(flags, false, async (connection) => {
          const onProgress =
            file === undefined ? undefined : (share: number): void => show('Exporting', share);
          const content = await Export.of(connection, namespace, {
            format,
            fromMs: flags.from,
            toMs: flags.to,
            onProgress,
          });
          await (file === undefined ? printPieces(content) : writeWholeFile(file, content));
          return content;
        }),
      );
      if (file === undefined) return;
      const result = {
        namespace,
        file,
        format,
        rows,
        columns: columns.map(({ name, slot, type }) => ({ name, slot, type })),
      };
      console.log(
        flags.json ? JSON.stringify(result) : `Exported ${count(rows, 'row')} to ${printable(file)}.`,
      );
    });
}

function chooseFormat(file: string | undefined): ExportFormat {
  const ending =
    file === undefined
      ? 'ndjson'
      : /\.(\w+)(\.gz)?$/.exec(file.toLowerCase())?.[1]?.replace('jsonl', 'ndjson');
  const format = EXPORT_FORMATS.find((each) => each === ending);
  if (format === undefined)
    throw refusal('End the name of the file in .parquet, .ndjson or .csv, or say --format.');
  return format;
}

function requireWritable(file: string | undefined, format: ExportFormat, { force, json }: ExportFlags): void {
  if (file === undefined) {
    if (json) throw refusal('--json needs a file, since the rows would go to standard output too.');
    if (format === 'parquet' && process.stdout.isTTY) throw refusal('Parquet is binary. Name a file for it.');
    return;
  }
  const existing = statSync(file, { throwIfNoEntry: false });
  if (existing?.isFile() === false)
    throw refusal(`${printable(file)} is not a regular file. For standard output, name none.`);
  if (existing !== undefined && !force)
    throw refusal(`${printable(file)} exists. To replace it, say --force.`);
}
