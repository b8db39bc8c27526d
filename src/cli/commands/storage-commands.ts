import { Command } from 'commander';
import type { StorageReport } from '../../api/index.js';
import { byteSize, count } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';
import type { StoreFlags } from '../connection.js';
import { parsePolicy } from '../flags.js';
import { describeSweep } from '../output/deletions.js';
import { drawList, listFirstFew } from '../output/list.js';
import { reportCommand } from './report-command.js';

interface SweepFlags extends StoreFlags {
  readonly dryRun?: boolean;
  readonly defaultRetention?: string;
  readonly diskBudget?: string;
}

function describeStorage(report: StorageReport): string {
  const { usedBytes, budgetBytes, roomBytes, freeBytes, pausedBecause } = report;
  const largestFirst = report.namespaces.toSorted((a, b) => b.bytes - a.bytes);
  const table = drawList(largestFirst, 'There are no namespaces.\n', {
    namespace: ({ name }) => name,
    size: ({ bytes }) => byteSize(bytes),
    share: ({ shareBytes, isRefused }) =>
      shareBytes === null ? '' : byteSize(shareBytes) + (isRefused ? ', refused' : ''),
    weight: ({ weight }) => weight,
    'oldest day': ({ oldestDay }) => oldestDay ?? '',
    'growth a day': ({ bytesPerDay }) => byteSize(bytesPerDay),
    retention: ({ retention }) => retention ?? 'none',
    'will keep': ({ expectedDays, heldFrom }) => {
      if (expectedDays === null) return 'all';
      const days = expectedDays === 0 ? 'today' : count(expectedDays, 'day');
      return heldFrom === null ? days : `${days}, and all from ${heldFrom}`;
    },
  });
  const kinds = Object.entries(report.use).map(([kind, bytes]) => `${kind} ${byteSize(bytes)}`);
  const refused = largestFirst.filter(({ isRefused }) => isRefused);
  const cut = largestFirst.filter(({ isOverShare, isRefused }) => isOverShare && !isRefused);
  const lines = [
    `${table}${byteSize(usedBytes)} in use: ${kinds.join(', ')}.`,
    `The disk has ${byteSize(freeBytes)} free.`,
    budgetBytes === null
      ? 'There is no disk budget.'
      : `The budget is ${byteSize(budgetBytes)}, of which the namespaces share ${byteSize(roomBytes ?? 0)}.`,
    budgetBytes !== null &&
      usedBytes + freeBytes < budgetBytes &&
      'The disk will be full before the budget is.',
    cut.length > 0 &&
      `Over their share: ${listFirstFew(cut.map(({ name }) => name))}. "tallyhouse sweep --dry-run" lists the days that would go.`,
    refused.length > 0 &&
      `Refused with 507, being over their share with nothing that may go: ${listFirstFew(refused.map(({ name }) => name))}.`,
    pausedBecause !== null &&
      `Automatic sweeps are paused, because ${pausedBecause}. "tallyhouse sweep" resumes them.`,
  ];
  return lines.filter(Boolean).join('\n');
}

export function storageCommands(): Command[] {
  const storage = new Command('storage').description(
    "show each namespace's size, share, growth and real retention, the largest first",
  );
  const sweep = new Command('sweep')
    .description('delete now what retentions and the disk budget say')
    .option('--dry-run', 'only list it')
    .option('--default-retention <duration>', 'with --dry-run: as if the server had this')
    .option('--disk-budget <size>', 'the same');
  return [
    reportCommand(storage, {
      example: 'storage --url http://127.0.0.1:7420',
      run: (store) => store.storage(),
      describe: describeStorage,
    }),
    reportCommand(sweep, {
      example: 'sweep --dry-run --disk-budget 500GB --url http://127.0.0.1:7420',
      run(store, { dryRun, data, defaultRetention, diskBudget }: SweepFlags) {
        if (dryRun)
          return store.previewSweep({
            defaultRetention: parsePolicy(defaultRetention),
            diskBudget: parsePolicy(diskBudget),
          });
        if (defaultRetention !== undefined || diskBudget !== undefined)
          throw refusal('Those flags need --dry-run. To put them in force, give them to "serve".');
        if (data !== undefined)
          throw refusal('Only a server sweeps. Use --url, or --dry-run to see what it would delete.');
        return store.sweep();
      },
      describe: describeSweep,
    }),
  ];
}
