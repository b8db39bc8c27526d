import { Command, InvalidArgumentError } from 'commander';
import type { UsageRequest, UsageResult, UsageRow } from '../../api/index.js';
import { collect } from '../flags.js';
import { drawList } from '../output/list.js';
import { commandGroup, deleteCommand, reportCommand } from './report-command.js';

interface UsageFlags extends Omit<UsageRequest, 'subjects' | 'groupBy' | 'timeZone'> {
  readonly timezone?: string;
  readonly subject?: string[];
  readonly groupBy?: string[];
}

function addValue(pair: string, earlier: UsageRequest['where'] = {}): UsageRequest['where'] {
  const [, group, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (group === undefined || value === undefined) throw new InvalidArgumentError('Write it as GROUP=VALUE.');
  return { ...earlier, [group]: [...(Object.hasOwn(earlier, group) ? (earlier[group] ?? []) : []), value] };
}

function describeUsage({ data }: UsageResult): string {
  const [first] = data;
  const table = drawList(data, 'There is no usage.', {
    ...(first?.windowStart && { from: ({ windowStart }: UsageRow) => windowStart ?? '' }),
    ...(typeof first?.subject === 'string' && { subject: ({ subject }: UsageRow) => subject ?? '' }),
    ...Object.fromEntries(
      Object.keys(first?.groups ?? {}).map((name) => [
        `${name} `,
        ({ groups }: UsageRow) => groups[name] ?? '',
      ]),
    ),
    quantity: ({ quantity }) => quantity,
    events: ({ events }) => events,
  });
  return data.some(({ subject }) => subject === '')
    ? `${table}Usage without a subject is never billed. "tallyhouse meter list" shows which column gives it.`
    : table;
}

export function meterCommands(): Command[] {
  const usage = new Command('usage')
    .description("show a meter's usage, up to the last event")
    .argument('<meter>')
    .option('--from <time>', 'a date or a time')
    .option('--to <time>', 'the same; it is not included')
    .option('--window <unit>', 'minute, hour, day or month')
    .option('--timezone <zone>', 'for those three, such as Europe/Paris')
    .option('--subject <subject>', 'only this one; may be repeated', collect)
    .option('--where <group=value>', 'only this value of a group; may be repeated', addValue)
    .option(
      '--group-by <group>',
      'a row for each value of a group, or of "subject"; may be repeated',
      collect,
    );
  const list = reportCommand(new Command('list').description('list the meters'), {
    example: 'meter list --data ./data',
    run: (store) => store.meters(),
    describe: (meters) =>
      drawList(meters, 'There are no meters. "tallyhouse apply" makes them.', {
        name: ({ name }) => name,
        namespace: ({ namespace }) => namespace,
        measures: ({ aggregation, value }) => (value === null ? aggregation : `${aggregation}(${value})`),
        filter: ({ filter }) => filter ?? '',
        subject: ({ subject }) => subject,
        groups: ({ groupBy }) => Object.keys(groupBy).join(' '),
        'skipped rows': ({ skippedRows }) => skippedRows,
      }),
  });
  return [
    commandGroup('meter', 'list and delete meters; "apply" makes them', [
      list,
      deleteCommand('meter', 'delete a meter that nothing uses', (store, name) => store.deleteMeter(name)),
    ]).showHelpAfterError(),
    reportCommand(usage, {
      example: 'usage bandwidth --window day --group-by subject --from 2026-03-01 --data ./data',
      run: (
        store,
        { from, to, window, timezone: timeZone, where, subject: subjects, groupBy }: UsageFlags,
        meter,
      ) => store.usage(meter, { from, to, window, timeZone, where, subjects, groupBy }),
      describe: describeUsage,
    }),
  ];
}
