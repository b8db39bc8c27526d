import progress from 'cli-progress';
import { Command, Option } from 'commander';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { count } from '../errors/wording.js';
import { type ImportOptions, type ImportResult, importSource } from '../transfer/import-file.js';
import { openSource } from '../transfer/open-source.js';
import { type PlaceOptions, withConnection, withPlaceOptions } from './connection.js';
import { drawTable } from './table.js';

const BAR_STEPS = 1000;

type ImportFlags = PlaceOptions & Omit<ImportOptions, 'onProgress'> & { readonly json?: boolean };

export function importCommand(): Command {
  return withPlaceOptions(new Command('import'))
    .description('store the rows of a CSV, NDJSON, JSON or Parquet file')
    .argument('<file>')
    .addOption(new Option('--namespace <name>', 'put every row in this namespace').conflicts('namespaceFrom'))
    .option('--namespace-from <column>', "take each row's namespace from this column")
    .option('--timestamp <column>', "the rows' time (default: the file's one column of dates)")
    .option('--index <column>', 'the column to sort by, often the customer')
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      '\nExample:\n  tallyhouse import access.csv --namespace web --timestamp time --index client --data ./data',
    )
    .action(async (file: string, flags: ImportFlags) => {
      if (flags.namespace === undefined && flags.namespaceFrom === undefined) {
        throw new TallyhouseError(
          'invalid-argument',
          'Say where the rows go, with --namespace NAME or --namespace-from COLUMN.',
        );
      }
      const startedAt = performance.now();
      const result = await importWithProgress(file, flags);
      process.stdout.write(
        flags.json ? `${JSON.stringify(result)}\n` : report(result, performance.now() - startedAt),
      );
    });
}

async function importWithProgress(file: string, flags: ImportFlags): Promise<ImportResult> {
  const source = await openSource(file);
  // It draws on standard error, and only on a terminal.
  const bar = new progress.SingleBar(
    { format: '{phase} {bar} {percentage}%', clearOnComplete: true, linewrap: true },
    progress.Presets.shades_classic,
  );
  const onProgress: ImportOptions['onProgress'] = (phase, share) =>
    bar.update(share * BAR_STEPS, { phase: phase === 'checking' ? 'Checking ' : 'Importing' });
  try {
    return await withConnection(flags, true, async (connection) => {
      bar.start(BAR_STEPS, 0, { phase: 'Checking ' });
      const result = await importSource(source, connection, { ...flags, onProgress });
      await source.close();
      // A server flushes by itself. Here the next command would have to replay the rows first.
      if (flags.data !== undefined) await connection.flush();
      return result;
    });
  } finally {
    bar.stop();
    await source.close();
  }
}

function report({ accepted, duplicates, namespaces, columns }: ImportResult, elapsedMs: number): string {
  if (columns.length === 0) return 'The file has no rows.\n';
  const mapping = drawTable(
    ['column', 'slot', 'note'].map((name) => ({ name, isNumeric: false })),
    columns.map(({ column, name, slot, note }) => [
      column,
      slot,
      note ?? (name === column ? '' : `called ${name} in SQL`),
    ]),
  );
  const hasTime = columns.some(({ slot }) => slot === 'timestamp');
  const timeNote = hasTime
    ? ''
    : 'No column holds dates, so the rows have the time of this import. See --timestamp.\n';
  const place = namespaces.length === 1 ? namespaces[0] : count(namespaces.length, 'namespace');
  const done = `Imported ${count(accepted, 'row')} into ${place} in ${(elapsedMs / 1000).toFixed(1)} s.\n`;
  const left =
    duplicates === 0 ? '' : `Left out ${count(duplicates, 'row')} whose event_id was stored already.\n`;
  return mapping + timeNote + done + left;
}
