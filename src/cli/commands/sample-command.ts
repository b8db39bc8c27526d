import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Command } from 'commander';
import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { count, printable } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';
import { sampleBillingFile, sampleEvents, startOfLastMonthMs } from '../demo/sample.js';
import { printingCommand } from './report-command.js';

interface Sample {
  readonly eventsFile: string;
  readonly billingFile: string;
  readonly events: number;
}

async function writeSample(directory: string): Promise<Sample> {
  const eventsFile = join(directory, 'events.ndjson');
  const billingFile = join(directory, 'billing.yaml');
  const taken = [eventsFile, billingFile].find((path) => existsSync(path));
  if (taken !== undefined) throw refusal(`${printable(taken)} exists already. Name another directory.`);
  const monthStartMs = startOfLastMonthMs(Date.now());
  const lines = sampleEvents(monthStartMs).map((event) => `${JSON.stringify(event)}\n`);
  try {
    await mkdir(directory, { recursive: true });
    await writeFile(eventsFile, lines.join(''), { flag: 'wx' });
    await writeFile(billingFile, sampleBillingFile(monthStartMs), { flag: 'wx' });
  } catch (error) {
    throw refusal(`Cannot write the sample to ${printable(directory)}: ${messageOf(error)}.`);
  }
  return { eventsFile, billingFile, events: lines.length };
}

export function sampleCommand(): Command {
  const command = new Command('sample')
    .description("write last month's events of a made-up API, and a file that bills them")
    .argument('<dir>', 'where to put the two files; it is created if need be');
  return printingCommand(command, {
    example: 'sample ./sample',
    run: (_, directory) => writeSample(directory),
    describe: ({ eventsFile, billingFile, events }) =>
      `Wrote ${count(events, 'event')} to ${eventsFile}, and their meters, plans and customers to ${billingFile}.`,
  });
}
