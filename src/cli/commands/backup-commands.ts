import { Command } from 'commander';
import type { BackupOptions, BackupResult, BackupSummary } from '../../api/index.js';
import { byteSize, count } from '../../base/errors/wording.js';
import { loadLibrary, type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { printingCommand } from './report-command.js';

export const STEPS_AFTER_GAP = `Tokens, sweeps and billing wait for an admin. First make again any hold, erasure, revocation or other change that was lost. Then:
  tallyhouse token resume --all
  tallyhouse sweep
  tallyhouse billing resume --statements FILE    # or --none-issued`;

function describeContents({ rows, parts, bytes, index }: BackupSummary): string {
  return `${count(rows, 'row')} (${count(parts, 'part')}, ${byteSize(bytes)}) through entry ${index} of the log`;
}

function describeBackup(result: BackupResult): string {
  const { copied, linked, kept } = result;
  const lines = [
    `Backed up ${describeContents(result)}.`,
    `Files: ${count(copied)} copied, ${count(linked)} linked, ${count(kept)} there already.`,
  ];
  if (linked > 0) lines.push('A linked file shares its disk, and any damage, with the store.');
  return lines.join('\n');
}

export function backupCommands(): Command[] {
  const backupCommand = withStoreFlags(new Command('backup'))
    .description('back up a store, also while it runs')
    .argument(
      '<dir>',
      "an empty directory, or an earlier backup to bring up to date; with --url, on the server's machine",
    )
    .option('--link', 'make hard links where it can, which is quick, but shares any damage with the store')
    .option('--copy', 'make real copies, which is the default');
  const restoreCommand = new Command('restore')
    .description('make a new store of a backup, checking every checksum')
    .argument('<dir>', 'the backup')
    .requiredOption('--data <dir>', 'the new data directory, which must be empty or absent');
  return [
    printingCommand(backupCommand, {
      example: 'backup /mnt/backups/tallyhouse --url http://127.0.0.1:7420',
      run: (flags: StoreFlags & BackupOptions, directory) =>
        withConnection(flags, false, (store) =>
          store.backup(directory, { link: flags.link, copy: flags.copy }),
        ),
      describe: describeBackup,
    }),
    printingCommand(restoreCommand, {
      example: 'restore /mnt/backups/tallyhouse --data ./data',
      run: async ({ data }: { data: string }, directory) => (await loadLibrary()).restore(directory, data),
      describe: (result) =>
        `Restored ${describeContents(result)}, as of ${result.createdAt}.\n${STEPS_AFTER_GAP}`,
    }),
  ];
}
