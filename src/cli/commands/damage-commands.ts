import { Command, Option } from 'commander';
import { type SalvageResult, salvage, type VerifyProblem, verifyBackup } from '../../api/index.js';
import { count } from '../../base/errors/wording.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { drawTable } from '../output/table.js';
import { STEPS_AFTER_GAP } from './backup-commands.js';

const INDEXES_SHOWN_MAX = 20;

const SALVAGE = '"tallyhouse salvage", on the stopped store,';
const ADVICE: Readonly<Partial<Record<VerifyProblem['kind'], string>>> = {
  part: `"tallyhouse repair BACKUP" restores damaged parts. Without a copy, ${SALVAGE} gives up their rows.`,
  log: 'If the store is running, "tallyhouse flush" saves the rows of a damaged log from memory. Do that before a restart.',
  marks: `${SALVAGE} rebuilds damaged marks from the rows.`,
  state: 'If the store is running, back it up now, from memory, and restore that backup.',
};

function verifyCommand(): Command {
  return withStoreFlags(new Command('verify'))
    .description(
      'check the log, the state, the parts and the marks against each other; exits with 1 on a problem',
    )
    .addOption(new Option('--backup <dir>', "check a backup's checksums instead").conflicts(['data', 'url']))
    .option('--json', 'print the result as JSON')
    .addHelpText('after', '\nExample:\n  tallyhouse verify --data ./data')
    .action(async (flags: StoreFlags & { backup?: string; json?: boolean }) => {
      const { backup } = flags;
      const result = await (backup === undefined
        ? withConnection(flags, false, (store) => store.verify())
        : verifyBackup(backup));
      const { rows, parts, index, problems } = result;
      if (problems.length > 0) process.exitCode = 1;
      if (flags.json) return console.log(JSON.stringify(result));
      for (const { message } of problems) console.log(message);
      const checked = `${count(rows, 'row')} and ${count(parts, 'part')}, through entry ${index} of the log`;
      console.log(
        `Checked ${checked}: ${problems.length === 0 ? 'all is well' : count(problems.length, 'problem')}.`,
      );
      for (const kind of new Set(problems.map((problem) => problem.kind)))
        if (ADVICE[kind]) console.log(ADVICE[kind]);
    });
}

function repairCommand(): Command {
  return withStoreFlags(new Command('repair'))
    .description('replace damaged parts by their copies in a backup; exits with 1 if any is left')
    .argument('<dir>', "the backup; with --url, on the server's machine")
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      '\nExample:\n  tallyhouse repair /mnt/backups/tallyhouse --url http://127.0.0.1:7420',
    )
    .action(async (directory: string, flags: StoreFlags & { json?: boolean }) => {
      const result = await withConnection(flags, false, (store) => store.repair(directory));
      const { repaired, unrepaired } = result;
      if (unrepaired.length > 0) process.exitCode = 1;
      if (flags.json) return console.log(JSON.stringify(result));
      for (const key of unrepaired) console.log(`The backup has no sound copy of ${key}.`);
      const damaged = repaired.length + unrepaired.length;
      console.log(
        damaged === 0
          ? 'No part is damaged.'
          : `Repaired ${repaired.length} of ${count(damaged, 'damaged part')}.`,
      );
      if (unrepaired.length > 0) console.log(`Try another backup. Or ${SALVAGE} gives up their rows.`);
    });
}

function salvageReport({ lostEntries, lostRows, rebuiltMarks, forgotMarks, keptIn }: SalvageResult): string {
  if (keptIn === undefined) return 'Nothing is damaged, and nothing was changed.';
  const lines: string[] = [];
  if (lostEntries.length > 0) {
    const listed =
      lostEntries.slice(0, INDEXES_SHOWN_MAX).join(', ') +
      (lostEntries.length > INDEXES_SHOWN_MAX ? ', …' : '');
    lines.push(
      `These entries of the log could not be read: ${listed}. Their rows are lost, unless they were flushed.`,
      STEPS_AFTER_GAP,
    );
  }
  if (lostRows.length > 0) {
    const columns = ['namespace', 'day', 'rows'].map((name) => ({ name, isNumeric: name === 'rows' }));
    const table = drawTable(
      columns,
      lostRows.map(({ namespace, day, rows }) => [namespace, day, count(rows)]),
    );
    lines.push('These rows were in damaged parts, and are lost:', table.trimEnd());
  }
  if (lostRows.some(({ namespace }) => namespace === '_rollups')) {
    lines.push(
      'Billing waits for "tallyhouse billing run", which makes the lost rollups again, and names the meters and days whose rows are gone.',
    );
  }
  if (forgotMarks) {
    lines.push(
      'The marks were damaged, and are rebuilt from the rows. Some idempotency keys, and the ids of rows that are gone, ' +
        'are forgotten: if those are sent again, they are stored and billed again.',
    );
  } else if (rebuiltMarks) {
    lines.push(
      'Lost rows can be sent again with the event_id or the idempotency key that they had. None is billed twice.',
    );
  }
  return [...lines, `The store is whole again. The files that were replaced are in ${keptIn}.`].join('\n');
}

function salvageCommand(): Command {
  return new Command('salvage')
    .description('make a damaged store whole by giving up what cannot be read; prefer repair or restore')
    .requiredOption('--data <dir>', 'the data directory, which no server may have open')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', '\nExample:\n  tallyhouse salvage --data ./data')
    .action(async (flags: { data: string; json?: boolean }) => {
      const result = await salvage(flags.data);
      console.log(flags.json ? JSON.stringify(result) : salvageReport(result));
    });
}

export function damageCommands(): Command[] {
  return [verifyCommand(), repairCommand(), salvageCommand()];
}
