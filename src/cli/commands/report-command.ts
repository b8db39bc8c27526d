import { Command } from 'commander';
import type { Connection } from '../../api/remote/remote-store.js';
import { printable, printableLines } from '../../base/errors/wording.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';

interface Report<Flags, Result> {
  readonly example: string;
  /** Whether a directory without a store becomes one. */
  readonly mayCreate?: boolean;
  run(connection: Connection, flags: Flags, ...args: string[]): Promise<Result>;
  /** For people. `--json` prints the result itself. */
  describe(result: Result, ...args: string[]): string;
}

/**
 * Completes a command that asks the store one thing and prints the answer. It adds `--data`, `--url` and `--json`.
 */
export function reportCommand<Flags, Result>(command: Command, report: Report<Flags, Result>): Command {
  return withStoreFlags(command)
    .option('--json', 'print the result as JSON')
    .addHelpText('after', `\nExample:\n  tallyhouse ${report.example}`)
    .action(async () => {
      const flags = command.opts() as Flags & StoreFlags & { json?: boolean };
      const args = command.processedArgs;
      const result = await withConnection(flags, report.mayCreate ?? false, (connection) =>
        report.run(connection, flags, ...args),
      );
      if (flags.json) console.log(JSON.stringify(result ?? {}));
      else console.log(printableLines(report.describe(result, ...args).trimEnd()));
    });
}

/** A command that only holds others. */
export function commandGroup(name: string, description: string, commands: readonly Command[]): Command {
  const group = new Command(name).description(description);
  for (const command of commands) group.addCommand(command);
  return group.addHelpText('after', `\nExample:\n  tallyhouse ${name} ${commands[0]?.name()} --help`);
}

/** `NOUN delete NAME`. */
export function deleteCommand(
  noun: string,
  description: string,
  run: (store: Connection, name: string) => Promise<void>,
): Command {
  return reportCommand(new Command('delete').description(description).argument('<name>'), {
    example: `${noun} delete old --data ./data`,
    run: (store, _, name) => run(store, name),
    describe: (_, name) => `Deleted the ${noun} ${printable(name)}.`,
  });
}
