import { createRequire } from 'node:module';
import { Command } from 'commander';
import { adminCommands } from './admin-commands.js';
import { alertCommands } from './alert-commands.js';
import { applyCommand } from './apply-command.js';
import { attachCommands } from './attach-commands.js';
import { backfillCommand } from './backfill-command.js';
import { backupCommands } from './backup-commands.js';
import { billingCommands } from './billing-commands.js';
import { placeFromVariables } from './connection.js';
import { damageCommands } from './damage-commands.js';
import { diagnosisCommands } from './diagnosis-commands.js';
import { eraseCommands } from './erase-commands.js';
import { holdCommand } from './hold-commands.js';
import { meterCommands } from './meter-commands.js';
import { namespaceCommand } from './namespace-commands.js';
import { queriesCommand } from './queries-command.js';
import { queryCommand } from './query-command.js';
import { serveCommand } from './serve-command.js';
import { statementCommand } from './statement-commands.js';
import { storageCommands } from './storage-commands.js';
import { takeOverCommand } from './take-over-command.js';
import { tokenCommand } from './token-commands.js';
import { transferCommands } from './transfer-commands.js';

/** A wrong verb gets the list of the right ones, and any other slip is told where the flags are. */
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
    .hook('preAction', (_, command) => placeFromVariables(command));
  const groups = {
    'Serve and query:': [serveCommand(), queryCommand(), queriesCommand()],
    'Move rows in and out:': [...transferCommands(), ...attachCommands(), backfillCommand()],
    'Tenants and retention:': [
      namespaceCommand(),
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
  return program.addHelpText('after', '\nExample:\n  tallyhouse serve --data ./data');
}
