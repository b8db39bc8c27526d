import { Command } from 'commander';
import type { Connection } from '../../api/remote/remote-store.js';
import { byteSize, count } from '../../base/errors/wording.js';
import { reportCommand } from './report-command.js';

/** Each does its work, then prints the store's counts. */
function statsCommand(
  name: string,
  description: string,
  work: (connection: Connection) => Promise<void>,
): Command {
  return reportCommand(new Command(name).description(description), {
    example: `${name} --data ./data`,
    run: (connection) => work(connection).then(() => connection.stats()),
    describe: ({ namespaces, partitions, parts, rows, bytes }) =>
      [
        count(namespaces, 'namespace'),
        count(partitions, 'partition'),
        count(parts, 'part'),
        count(rows, 'row'),
        byteSize(bytes),
      ].join(', '),
  });
}

export function adminCommands(): Command[] {
  return [
    statsCommand('stats', 'count namespaces, parts, rows and bytes', async () => {}),
    statsCommand('flush', 'move the newest rows from the log into parts', (connection) => connection.flush()),
    statsCommand('compact', 'flush, then merge parts now', (connection) => connection.compact()),
  ];
}
