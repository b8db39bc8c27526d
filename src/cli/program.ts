import { createRequire } from 'node:module';
import { Command } from 'commander';
import { adminCommands } from './commands/admin-commands.js';
import { alertCommands } from './commands/alert-commands.js';
import { applyCommand } from './commands/apply-command.js';
import { attachCommands } from './commands/attach-commands.js';
import { backfillCommand } from './commands/backfill-command.js';
import { backupCommands } from './commands/backup-commands.js';
import { billingCommands } from './commands/billing-commands.js';
import { columnCommand } from './commands/column-commands.js';
import { damageCommands } from './commands/damage-commands.js';
import { diagnosisCommands } from './commands/diagnosis-commands.js';
import { eraseCommands } from './commands/erase-commands.js';
import { exportCommand } from './commands/export-command.js';
import { holdCommand } from './commands/hold-commands.js';
import { importCommand } from './commands/import-command.js';
import { meterCommands } from './commands/meter-commands.js';
import { namespaceCommand } from './commands/namespace-commands.js';
import { pullCommand } from './commands/pull-command.js';
import { queriesCommand } from './commands/queries-command.js';
import { queryCommand } from './commands/query-command.js';
import { exampleHelp } from './commands/report-command.js';
import { sampleCommand } from './commands/sample-command.js';
import { serveCommand } from './commands/serve-command.js';
import { statementCommand } from './commands/statement-commands.js';
import { storageCommands } from './commands/storage-commands.js';
import { takeOverCommand } from './commands/take-over-command.js';
import { tokenCommand } from './commands/token-commands.js';
import { viewCommand } from './commands/view-commands.js';
import { voidCommands } from './commands/void-commands.js';
import { applyStoreVariables } from './connection.js';

/** After an error, a group of commands lists them, and any other command points to its `--help`. */
function withHelpAfterErrors(command: Command, parent = 'tallyhouse'): Command {
  const path = `${parent} ${command.name()}`;
  for (const child of command.commands) withHelpAfterErrors(child, path);
  return command.showHelpAfterError(command.commands.length > 0 || `See "${path} --help".`);
}

export function newProgram(): Command {
  const { version, description } = createRequire(import.meta.url)('../../package.json');
  const program = new Command('tallyhouse')
    .description(description)
    .version(version)
    .hook('preAction', (_, command) => applyStoreVariables(command));
  const groups = {
    'Serve and query:': [serveCommand(), queryCommand(), queriesCommand()],
    'Move rows in and out:': [
      sampleCommand(),
      importCommand(),
      exportCommand(),
      pullCommand(),
      ...attachCommands(),
      backfillCommand(),
    ],
    'Tenants and retention:': [
      namespaceCommand(),
      columnCommand(),
      viewCommand(),
      tokenCommand(),
      ...storageCommands(),
      holdCommand(),
      ...eraseCommands(),
    ],
    'Billing and alerts:': [
      applyCommand(),
      ...meterCommands(),
      ...billingCommands(),
      statementCommand(),
      ...voidCommands(),
      ...alertCommands(),
    ],
    'Upkeep:': [
      ...diagnosisCommands(),
      ...adminCommands(),
      ...backupCommands(),
      ...damageCommands(),
      takeOverCommand(),
    ],
  };
  for (const [heading, commands] of Object.entries(groups))
    for (const command of commands) program.addCommand(withHelpAfterErrors(command).helpGroup(heading));
  return program.addHelpText('after', exampleHelp('serve --data ./data'));
}
