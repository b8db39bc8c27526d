import { Command } from 'commander';
import { loadLibrary } from '../connection.js';
import { confirm } from '../output/confirm.js';
import { printingCommand } from './report-command.js';

const CONSEQUENCE =
  'The original will no longer open, and this copy will delete the parts that the original wrote after the copy was made.';
const DONE = 'The bucket now belongs to this directory. Run "tallyhouse verify" to see if it lacks any part.';

export function takeOverCommand(): Command {
  const command = new Command('take-over')
    .description('let a copy of a directory whose parts are in a bucket replace its lost original')
    .requiredOption('--data <dir>', 'the copy, which no server may have open')
    .option('--yes', 'do not ask');
  return printingCommand(command, {
    example: 'take-over --data ./data',
    async run(flags: { data: string; yes?: boolean }) {
      await confirm(CONSEQUENCE, flags);
      const { takeOver } = await loadLibrary();
      await takeOver(flags.data);
    },
    describe: () => DONE,
  });
}
