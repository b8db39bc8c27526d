import { Command, InvalidArgumentError } from 'commander';
import type { Connection } from '../../api/remote/remote-store.js';
import { count, printable, printableLines } from '../../base/errors/wording.js';
import type { PlaceOptions } from '../connection.js';
import { withConnection, withPlaceOptions } from '../connection.js';
import { drawTable } from '../output/table.js';

interface Report<Flags, Result> {
  readonly example: string;
  /** Whether a directory without a store becomes one. */
  readonly mayCreate?: boolean;
  run(connection: Connection, flags: Flags, ...args: string[]): Promise<Result>;
  /** For people. `--json` prints the result itself. */
  describe(result: Result, ...args: string[]): string;
}

/** Finishes a command that asks the store one thing and prints the answer. */
export function reporting<Flags, Result>(command: Command, report: Report<Flags, Result>): Command {
  return withPlaceOptions(command)
    .option('--json', 'print the result as JSON')
    .addHelpText('after', `\nExample:\n  tallyhouse ${report.example}`)
    .action(async () => {
      const flags = command.opts() as Flags & PlaceOptions & { json?: boolean };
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
  return reporting(new Command('delete').description(description).argument('<name>'), {
    example: `${noun} delete old --data ./data`,
    run: (store, _, name) => run(store, name),
    describe: (_, name) => `Deleted the ${noun} ${printable(name)}.`,
  });
}

/** A table with a column for each function, or `none` if there are no items. */
export function tableOf<Item>(
  items: readonly Item[],
  none: string,
  columns: Readonly<Record<string, (item: Item) => string | number>>,
): string {
  const [first] = items;
  if (first === undefined) return none;
  const header = Object.entries(columns).map(([name, cell]) => ({
    name,
    isNumeric: typeof cell(first) === 'number',
  }));
  const cellsOf = (item: Item): string[] =>
    Object.values(columns)
      .map((cell) => cell(item))
      .map((value) => (typeof value === 'number' ? count(value) : value));
  return drawTable(header, items.map(cellsOf));
}

/** The first few names of a list that may have thousands. */
export const someOf = (names: readonly string[]): string =>
  names.length <= 4
    ? names.join(', ')
    : `${names.slice(0, 3).join(', ')} and ${count(names.length - 3)} more`;

export const collect = (value: string, earlier: readonly string[] = []): string[] => [...earlier, value];

export type LimitFlags = Readonly<Record<string, number | null>>;

export function addLimit(pair: string, earlier: LimitFlags = {}): LimitFlags {
  const [, name, value] = /^(\w+)=(\d+|none)$/.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write it as NAME=NUMBER, or NAME=none.');
  return { ...earlier, [name]: value === 'none' ? null : Number(value) };
}

export const describeLimits = (limits: object): string =>
  Object.entries(limits)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');
