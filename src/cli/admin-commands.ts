import { Command } from 'commander';
import { byteSize, count } from '../errors/wording.js';
import { type Connection, type PlaceOptions, withConnection, withPlaceOptions } from './connection.js';

/** Each does its work, then prints the store's counts. */
function statsCommand(
  name: string,
  description: string,
  work: (connection: Connection) => Promise<void>,
): Command {
  return withPlaceOptions(new Command(name))
    .description(description)
    .option('--json', 'print the counts as JSON')
    .addHelpText('after', `\nExample:\n  tallyhouse ${name} --data ./data`)
    .action(async (flags: PlaceOptions & { json?: boolean }) => {
      const stats = await withConnection(flags, false, (connection) =>
        work(connection).then(() => connection.stats()),
      );
      const { namespaces, partitions, parts, rows, bytes } = stats;
      const counts = [
        count(namespaces, 'namespace'),
        count(partitions, 'partition'),
        count(parts, 'part'),
        count(rows, 'row'),
      ];
      console.log(flags.json ? JSON.stringify(stats) : `${counts.join(', ')}, ${byteSize(bytes)}`);
    });
}

export function adminCommands(): Command[] {
  return [
    statsCommand('stats', 'count namespaces, parts, rows and bytes', async () => {}),
    statsCommand('flush', 'move the newest rows from the log into parts', (connection) => connection.flush()),
    statsCommand('compact', 'flush, then merge parts now', (connection) => connection.compact()),
  ];
}
