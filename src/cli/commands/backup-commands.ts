import { Command } from 'commander';
import { type BackupOptions, type BackupSummary, restore } from '../../api/index.js';
import { byteSize, count } from '../../base/errors/wording.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';

export const STEPS_AFTER_GAP = `Tokens, sweeps and billing wait for an admin. First make again any hold, erasure, revocation or other change that was lost. Then:
  tallyhouse token resume --all
  tallyhouse sweep
  tallyhouse billing resume --statements FILE    # or --none-issued`;

function contents({ rows, parts, bytes, index }: BackupSummary): string {
  return `${count(rows, 'row')} (${count(parts, 'part')}, ${byteSize(bytes)}) through entry ${index} of the log`;
}

function backupCommand(): Command {
  return withStoreFlags(new Command('backup'))
    .description('back up a store, also while it runs')
    .argument(
      '<dir>',
      "an empty directory, or an earlier backup to bring up to date; with --url, on the server's machine",
    )
    .option('--link', 'make hard links where it can, which is quick, but shares any damage with the store')
    .option('--copy', 'make real copies, which is the default')
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      '\nExample:\n  tallyhouse backup /mnt/backups/tallyhouse --url http://127.0.0.1:7420',
    )
    .action(async (directory: string, flags: StoreFlags & BackupOptions & { json?: boolean }) => {
      const result = await withConnection(flags, false, (store) =>
        store.backup(directory, { link: flags.link, copy: flags.copy }),
      );
      if (flags.json) return console.log(JSON.stringify(result));
      const { copied, linked, kept } = result;
      console.log(`Backed up ${contents(result)}.`);
      console.log(`Files: ${count(copied)} copied, ${count(linked)} linked, ${count(kept)} there already.`);
      if (linked > 0) console.log('A linked file shares its disk, and any damage, with the store.');
    });
}

function restoreCommand(): Command {
  return new Command('restore')
    .description('make a new store of a backup, checking every checksum')
    .argument('<dir>', 'the backup')
    .requiredOption('--data <dir>', 'the new data directory, which must be empty or absent')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', '\nExample:\n  tallyhouse restore /mnt/backups/tallyhouse --data ./data')
    .action(async (directory: string, flags: { data: string; json?: boolean }) => {
      const result = await restore(directory, flags.data);
      if (flags.json) return console.log(JSON.stringify(result));
      console.log(`Restored ${contents(result)}, as of ${result.createdAt}.`);
      console.log(STEPS_AFTER_GAP);
    });
}

export function backupCommands(): Command[] {
  return [backupCommand(), restoreCommand()];
}
