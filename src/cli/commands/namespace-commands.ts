import { Command, InvalidArgumentError } from 'commander';
import type { NamespaceChanges, NamespaceInfo, SweepResult } from '../../api/index.js';
import { bodySchemaOf } from '../../api/operations.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, count, shown } from '../../base/errors/wording.js';
import { matchesAny } from '../../base/model/globs.js';
import { addLimit, type LimitFlags } from '../flags.js';
import { confirm } from '../output/confirm.js';
import { describeShortening, describeSweep } from '../output/deletions.js';
import { describeLimits, drawList } from '../output/list.js';
import { commandGroup, exampleHelp, reportCommand } from './report-command.js';

interface SetFlags extends Pick<NamespaceChanges, 'retention' | 'minRetention' | 'weight' | 'dedupWindow'> {
  readonly column?: Readonly<Record<string, string>>;
  readonly limit?: LimitFlags;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

function addColumn(pair: string, earlier: Readonly<Record<string, string>> = {}): Record<string, string> {
  const [, name, slot] = /^(.+)=(\w+(?:\[\])?)$/.exec(pair) ?? [];
  if (name === undefined || slot === undefined)
    throw new InvalidArgumentError(
      'Write it as NAME=SLOT or NAME=TYPE, such as path=blob1 or seats=integer.',
    );
  return { ...earlier, [name]: slot };
}

const describeNamespaces = (namespaces: readonly NamespaceInfo[]): string =>
  drawList(namespaces, 'There are no namespaces.', {
    name: ({ name }) => name,
    rows: ({ rows }) => rows,
    size: ({ bytes }) => byteSize(bytes),
    retention: ({ retention, effectiveRetention }) =>
      retention ?? (effectiveRetention === null ? 'none' : `${effectiveRetention} (default)`),
    minimum: ({ minRetention }) => minRetention ?? '',
    weight: ({ weight }) => weight,
    holds: ({ holds = [] }) => holds.map(({ name }) => name).join(' '),
    limits: ({ limits }) => describeLimits(limits),
  });

async function findMatching(store: Connection, pattern: string): Promise<NamespaceInfo[]> {
  const found = (await store.namespaces()).filter(({ name }) => matchesAny([pattern], name));
  if (found.length > 0) return found;
  throw new TallyhouseError('not-found', `No namespace matches ${shown(pattern)}.`);
}

/** Asks before a change that lets rows go sooner. A dry run of `apply` previews a whole pattern at once, also for a manager. */
async function confirmShortening(
  store: Connection,
  flags: SetFlags,
  target: string,
  { retention, minRetention, weight }: NamespaceChanges,
): Promise<void> {
  if (retention === undefined && minRetention === undefined) return;
  const namespaces = { [target]: { retention, minRetention, weight } };
  const warning = describeShortening(await store.apply({ namespaces }, { dryRun: true }));
  if (warning !== undefined) await confirm(warning, flags);
}

/**
 * Changes one namespace, or all existing ones that match a pattern, which gives a list. A dry run gives a sweep's
 * preview.
 */
async function setNamespaces(
  store: Connection,
  flags: SetFlags,
  target: string,
): Promise<NamespaceInfo | NamespaceInfo[] | SweepResult> {
  const orNull = <T>(value: T): T | null => (value === 'none' ? null : value);
  const changes = {
    retention: orNull(flags.retention),
    minRetention: orNull(flags.minRetention),
    weight: flags.weight,
    dedupWindow: flags.dedupWindow,
    columns: flags.column,
    limits: flags.limit,
  };
  checkObject(bodySchemaOf('configure'), changes);
  const isPattern = /[*?]/.test(target);
  const existing = isPattern
    ? await findMatching(store, target)
    : [(await store.namespace(target)) ?? []].flat();
  const names = isPattern ? existing.map(({ name }) => name) : [target];
  if (flags.dryRun)
    return store.previewSweep({ namespaces: Object.fromEntries(names.map((name) => [name, changes])) });
  if (!flags.yes && existing.length > 0) await confirmShortening(store, flags, target, changes);
  if (isPattern) return configureEach(store, names, changes);
  const changed = await store.configure(target, changes);
  // Without this line, a misspelt name would seem to have changed the namespace that was meant.
  if (existing.length === 0) console.error(`Made the new namespace ${target}.`);
  return changed;
}

async function configureEach(
  store: Connection,
  names: readonly string[],
  changes: NamespaceChanges,
): Promise<NamespaceInfo[]> {
  const changed: NamespaceInfo[] = [];
  for (const name of names) {
    try {
      changed.push(await store.configure(name, changes));
    } catch (error) {
      console.error(
        `Stopped at ${name}, having changed ${count(changed.length)} of ${count(names.length, 'namespace')}.`,
      );
      throw error;
    }
  }
  return changed;
}

export function namespaceCommand(): Command {
  const list = new Command('list')
    .description('list the namespaces')
    .argument('[pattern]', 'only this name, or those that match, such as "team-*"');
  const set = new Command('set')
    .description('create or change a namespace')
    .argument('<name>', 'or a pattern, such as "team-*", for all that exist and match')
    .option('--retention <duration>', 'such as 30d, 7y or forever; none for the default')
    .option('--min-retention <duration>', 'what a disk budget must leave it, or none')
    .option('--weight <number>', 'its share of a disk budget against others', Number)
    .option('--dedup-window <duration>', 'how long an event id is remembered')
    .option(
      '--column <name=slot>',
      'name a slot, or declare a column as NAME=TYPE; may be repeated',
      addColumn,
    )
    .option('--limit <name=number>', 'such as rowsPerSecond=1000, or NAME=none; may be repeated', addLimit)
    .option('--dry-run', 'only list what a sweep would delete after the change')
    .option('--yes', 'shorten a retention without asking');
  const commands = [
    reportCommand(list, {
      example: 'namespace list --data ./data',
      run: (store, _, pattern?: string) =>
        pattern === undefined ? store.namespaces() : findMatching(store, pattern),
      describe: describeNamespaces,
    }),
    reportCommand(set, {
      example: 'namespace set web --retention 30d --data ./data',
      mayCreate: true,
      run: setNamespaces,
      describe: (result) =>
        'dryRun' in result ? describeSweep(result) : describeNamespaces([result].flat()),
    }),
  ];
  const help = `\n"tallyhouse erase NAME --all" deletes one.\n${exampleHelp('namespace list --data ./data')}`;
  return commandGroup('namespace', 'list and change namespaces', commands, help);
}
