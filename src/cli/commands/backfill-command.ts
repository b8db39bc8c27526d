import { Command, InvalidArgumentError } from 'commander';
import type { BackfillRequest, BackfillResult } from '../../api/index.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { count, printable } from '../../base/errors/wording.js';
import { reportCommand } from './report-command.js';

function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Write a whole number.');
}

/** Asks for one day at a time, so that it can print its progress. */
async function backfill(store: Connection, flags: BackfillRequest, name: string): Promise<BackfillResult> {
  const { from, days: daysMax = Number.POSITIVE_INFINITY } = flags;
  const days: BackfillResult['days'][number][] = [];
  for (;;) {
    const result = await store.backfill(name, { from, days: Math.min(1, daysMax) });
    days.push(...result.days);
    for (const { day, rows, leftOutRows } of result.days)
      console.error(
        `${day}: ${count(rows, 'row')}${leftOutRows > 0 ? `, and ${count(leftOutRows)} left out` : ''}`,
      );
    if (result.isDone || days.length >= daysMax) return { ...result, days };
  }
}

function describePartitions(partitions: BackfillResult['partitions']): string[] {
  if (partitions === null)
    return ['No partition is listed: the table is no MergeTree, or its user may not read system.parts.'];
  const drops = partitions.flatMap(({ dropSql }) => (dropSql === null ? [] : `${dropSql};`));
  const kept = partitions
    .filter(({ dropSql }) => dropSql === null)
    .map(
      ({ partition, rows, settledRows }) =>
        `Keep the partition ${printable(partition)}: it has ${count(rows, 'row')}, and the backfill accounts for ${count(settledRows)}.`,
    );
  return [
    ...kept,
    drops.length > 0 ? 'Safe to drop on the old server:' : 'No partition is safe to drop.',
    ...drops,
  ];
}

function describeBackfill({ cutover, days, partitions }: BackfillResult): string {
  const rows = days.reduce((sum, day) => sum + day.rows, 0);
  const state = cutover === null ? 'No query needs the old server any more' : `The cut-over is at ${cutover}`;
  return [
    `Copied ${count(rows, 'row')} of ${count(days.length, 'day')}. ${state}.`,
    ...describePartitions(partitions),
  ].join('\n');
}

export function backfillCommand(): Command {
  const command = new Command('backfill')
    .description('copy an attached table here, the latest day first; after a stop, run it again')
    .argument('<name>', 'the attachment')
    .option('--from <time>', 'copy no row before this date or time')
    .option('--days <number>', 'stop after so many days; with 0, only list the partitions', wholeNumber);
  return reportCommand(command, {
    example: 'backfill old --data ./data',
    run: backfill,
    describe: describeBackfill,
  });
}
