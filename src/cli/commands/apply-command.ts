import { Command } from 'commander';
import { CONFIGURATION } from '../../api/apply/configuration.js';
import type { ApplyResult, ConfigurationChange } from '../../api/apply/results.js';
import type { Connection } from '../../api/remote/remote-store.js';
import { checkObject } from '../../base/errors/checked-object.js';
import { count, printable } from '../../base/errors/wording.js';
import { confirm } from '../output/confirm.js';
import { describeShortening } from '../output/deletions.js';
import { readYaml } from '../yaml-file.js';
import { reportCommand } from './report-command.js';

interface ApplyFlags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

const SAMPLE = `
A file:
  meters:
    calls: {namespace: api, aggregation: count}
  plans:
    pro:
      currency: USD
      charges:
        - {name: Calls, meter: calls, model: perUnit, price: 0.01, freeUnits: 1000}
  customers:
    acme: {plan: pro, grants: {welcome: {amount: 100}}}`;

/** Says how to make a change of a plan reach back. */
function describeAffectedPeriods({ kind, action, fields }: ConfigurationChange): string | null {
  if (kind !== 'plan' || action === 'create') return null;
  if (!fields.some(({ field }) => field === 'effectiveFrom'))
    return 'That is unchanged, so it replaces the last version wherever that is not billed yet.';
  const version = fields.find(({ field }) => field === 'version')?.after;
  return (
    'To correct earlier usage, give its first day as effectiveFrom; if a version has that day already, ' +
    `add "replacesVersion: ${version}" once this one is applied. A closed period keeps its price until "statement reprice".`
  );
}

function describeChange(change: ConfigurationChange): string[] {
  const { kind, name, action, fields, note } = change;
  const lines = fields.map(({ field, before, after }) => {
    const toText = (value: unknown): string => (value === null ? 'none' : JSON.stringify(value));
    const values = action === 'create' ? toText(after) : `${toText(before)} -> ${toText(after)}`;
    return `    ${field}: ${values}`;
  });
  return [
    `${action === 'create' ? '+' : '~'} ${kind} ${name}`.trimEnd(),
    ...lines,
    ...[note, describeAffectedPeriods(change)].flatMap((text) => (text === null ? [] : `    (${text})`)),
  ].map(printable);
}

function describeApply(result: ApplyResult): string {
  const { dryRun, changes, unchanged } = result;
  const others = unchanged === 0 ? '' : `; ${count(unchanged)} already up to date`;
  const summary = `${dryRun ? 'Would make' : 'Made'} ${count(changes.length, 'change')}${others}.`;
  return [...changes.flatMap(describeChange), describeShortening(result) ?? [], summary].flat().join('\n');
}

async function applyFile(store: Connection, flags: ApplyFlags, path: string): Promise<ApplyResult> {
  const file = await readYaml(path);
  try {
    const configuration = checkObject(CONFIGURATION, file.value);
    if (flags.dryRun || (!flags.yes && configuration.namespaces !== undefined)) {
      const preview = await store.apply(configuration, { dryRun: true });
      if (flags.dryRun) return preview;
      const dropsColumn = preview.changes.some(
        ({ kind, fields }) => kind === 'column' && fields[0]?.field === 'dropped',
      );
      if (preview.shortened.length > 0 || dropsColumn) await confirm(describeApply(preview), flags);
    }
    return await store.apply(configuration);
  } catch (error) {
    throw file.locate(error);
  }
}

export function applyCommand(): Command {
  const command = new Command('apply')
    .description('set namespaces, meters, plans, customers and alerts from one YAML file')
    .argument('<file>', 'or - for standard input')
    .option('--dry-run', 'only show what would change')
    .option('--yes', 'shorten a retention, or drop a column, without asking')
    .addHelpText('after', SAMPLE);
  return reportCommand(command, {
    example: 'apply billing.yaml --dry-run --data ./data',
    mayCreate: true,
    run: applyFile,
    describe: describeApply,
  });
}
