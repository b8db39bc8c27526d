import { Command, Option } from 'commander';
import type { RepairResult, SalvageResult, Verification, VerifyProblem } from '../../api/index.js';
import { count } from '../../base/errors/wording.js';
import { loadLibrary, type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { drawList } from '../output/list.js';
import { STEPS_AFTER_GAP } from './backup-commands.js';
import { printingCommand, reportCommand } from './report-command.js';

const INDEXES_SHOWN_MAX = 20;

const SALVAGE = '"tallyhouse salvage", on the stopped store,';
const ADVICE: Readonly<Partial<Record<VerifyProblem['kind'], string>>> = {
  part: `"tallyhouse repair BACKUP" restores damaged parts. Without a copy, ${SALVAGE} gives up their rows.`,
  log: 'If the store is running, "tallyhouse flush" saves the rows of a damaged log from memory. Do that before a restart.',
  marks: `${SALVAGE} rebuilds damaged marks from the rows.`,
  state: 'If the store is running, back it up now, from memory, and restore that backup.',
};

async function verify(flags: StoreFlags & { backup?: string }): Promise<Verification> {
  const result = await (flags.backup === undefined
    ? withConnection(flags, false, (store) => store.verify())
    : (await loadLibrary()).verifyBackup(flags.backup));
  if (result.problems.length > 0) process.exitCode = 1;
  return result;
}

function describeVerification({ rows, parts, index, problems }: Verification): string {
  const checked = `${count(rows, 'row')} and ${count(parts, 'part')}, through entry ${index} of the log`;
  return [
    ...problems.map(({ message }) => message),
    `Checked ${checked}: ${problems.length === 0 ? 'all is well' : count(problems.length, 'problem')}.`,
    ...new Set(problems.flatMap(({ kind }) => ADVICE[kind] ?? [])),
  ].join('\n');
}

function describeRepair({ repaired, unrepaired }: RepairResult): string {
  const damaged = repaired.length + unrepaired.length;
  if (damaged === 0) return 'No part is damaged.';
  const lines = unrepaired.map((key) => `The backup has no sound copy of ${key}.`);
  lines.push(`Repaired ${repaired.length} of ${count(damaged, 'damaged part')}.`);
  if (unrepaired.length > 0) lines.push(`Try another backup. Or ${SALVAGE} gives up their rows.`);
  return lines.join('\n');
}

function describeSalvage({
  lostEntries,
  lostRows,
  rebuiltMarks,
  forgotMarks,
  keptIn,
}: SalvageResult): string {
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
    const table = drawList(lostRows, '', {
      namespace: ({ namespace }) => namespace,
      day: ({ day }) => day,
      rows: ({ rows }) => rows,
    });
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

export function damageCommands(): Command[] {
  const verifyCommand = withStoreFlags(new Command('verify'))
    .description(
      'check the log, the state, the parts and the marks against each other; exits with 1 on a problem',
    )
    .addOption(new Option('--backup <dir>', "check a backup's checksums instead").conflicts(['data', 'url']));
  const repairCommand = new Command('repair')
    .description('replace damaged parts by their copies in a backup; exits with 1 if any is left')
    .argument('<dir>', "the backup; with --url, on the server's machine");
  const salvageCommand = new Command('salvage')
    .description('make a damaged store whole by giving up what cannot be read; prefer repair or restore')
    .requiredOption('--data <dir>', 'the data directory, which no server may have open');
  return [
    printingCommand(verifyCommand, {
      example: 'verify --data ./data',
      run: verify,
      describe: describeVerification,
    }),
    reportCommand(repairCommand, {
      example: 'repair /mnt/backups/tallyhouse --url http://127.0.0.1:7420',
      async run(store, _, directory) {
        const result = await store.repair(directory);
        if (result.unrepaired.length > 0) process.exitCode = 1;
        return result;
      },
      describe: describeRepair,
    }),
    printingCommand(salvageCommand, {
      example: 'salvage --data ./data',
      run: async ({ data }: { data: string }) => (await loadLibrary()).salvage(data),
      describe: describeSalvage,
    }),
  ];
}
