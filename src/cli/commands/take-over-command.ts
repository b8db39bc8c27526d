import { Command } from 'commander';
import { takeOver } from '../../api/index.js';
import { confirm } from '../output/confirm.js';

const CONSEQUENCE =
  'The original will no longer open, and this copy will delete the parts that the original wrote after the copy was made.';
const DONE = 'The bucket now belongs to this directory. Run "tallyhouse verify" to see if it lacks any part.';

export function takeOverCommand(): Command {
  return new Command('take-over')
    .description('let a copy of a directory whose parts are in a bucket replace its lost original')
    .requiredOption('--data <dir>', 'the copy, which no server may have open')
    .option('--yes', 'do not ask')
    .option('--json', 'print the result as JSON')
    .addHelpText('after', '\nExample:\n  tallyhouse take-over --data ./data')
    .action(async (flags: { data: string; yes?: boolean; json?: boolean }) => {
      await confirm(CONSEQUENCE, flags);
      await takeOver(flags.data);
      console.log(flags.json ? '{}' : DONE);
    });
}
