import { Command, InvalidArgumentError, Option } from 'commander';
import { checkedToken } from '../../api/admin-token.js';
import { count } from '../../base/errors/wording.js';
import { timeText } from '../../base/model/time.js';
import { refusal } from '../../formats/files/refusal.js';
import { type StoreFlags, withConnection, withStoreFlags } from '../connection.js';
import { parseTime } from '../flags.js';
import { withProgressBar } from '../output/progress-bar.js';
import { Dataset } from '../pull/dataset.js';
import { type PullResult, pullDataset, SETTLING_MS } from '../pull/pull-dataset.js';
import { SqlApi } from '../pull/sql-api.js';

const PAGE_ROWS_MAX = 100_000;

interface PullFlags extends StoreFlags {
  readonly account: string;
  readonly api: string;
  readonly namespace?: string;
  readonly from?: number;
  readonly to?: number;
  readonly pageRows: number;
  readonly requestsPerSecond: number;
  readonly json?: boolean;
}

const EXAMPLE = `
Example:
  CLOUDFLARE_API_TOKEN=… tallyhouse pull requests --account 0123abcd --to 2026-03-10T11:00:00Z --data ./data

Run again, a pull goes on where it stopped, and stores nothing twice.`;

function parsePageRows(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= PAGE_ROWS_MAX) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${count(PAGE_ROWS_MAX)}.`);
}

function parsePace(text: string): number {
  if (Number(text) >= 0.001) return Number(text);
  throw new InvalidArgumentError('Give a number of at least 0.001.');
}

export function pullCommand(): Command {
  return withStoreFlags(new Command('pull'))
    .description(
      "copy a dataset's history from Workers Analytics Engine, with the token in CLOUDFLARE_API_TOKEN",
    )
    .argument('<dataset>')
    .addOption(
      new Option('--account <id>', "Cloudflare's id of the account")
        .env('CLOUDFLARE_ACCOUNT_ID')
        .makeOptionMandatory(),
    )
    .option('--namespace <name>', "where the rows go (default: the dataset's name)")
    .option('--from <time>', 'a date or a whole hour (default: the oldest row)', parseTime)
    .option('--to <time>', 'the first time that is left out (default: five minutes ago)', parseTime)
    .option('--api <url>', 'the address of the API', 'https://api.cloudflare.com')
    .option('--page-rows <number>', 'how many rows to ask for at a time', parsePageRows, 10_000)
    .option(
      '--requests-per-second <number>',
      'Cloudflare allows 4 for all uses of a token together',
      parsePace,
      3,
    )
    .option('--json', 'print the result as JSON')
    .addHelpText('after', EXAMPLE)
    .action(async (name: string, flags: PullFlags) => {
      const token = process.env.CLOUDFLARE_API_TOKEN;
      if (!token)
        throw refusal(
          'Put a Cloudflare token with the permission Account Analytics: Read in CLOUDFLARE_API_TOKEN.',
        );
      const api = new SqlApi({
        ...flags,
        token: checkedToken(token, 'CLOUDFLARE_API_TOKEN'),
        onWait: (reason, waitMs) =>
          console.error(`warning: ${reason}; waiting ${Math.ceil(waitMs / 1000)} s.`),
      });
      const dataset = new Dataset(api, name);
      const {
        namespace = name,
        from: fromMs = 0,
        to: toMs = Math.floor((Date.now() - SETTLING_MS) / 1000) * 1000,
      } = flags;
      const result = await withProgressBar((show) =>
        withConnection(flags, true, async (connection) => {
          const onProgress = (share: number): void => show('Pulling', share);
          const pulled = await pullDataset(dataset, connection, {
            namespace,
            fromMs,
            toMs,
            pageRows: flags.pageRows,
            onProgress,
          });
          if (flags.data !== undefined) await connection.flush();
          return pulled;
        }),
      );
      const all = { namespace, to: timeText(toMs), ...result, requests: api.requests };
      console.log(flags.json ? JSON.stringify(all) : describePull(all));
    });
}

function describePull(result: PullResult & { namespace: string; to: string }): string {
  const { namespace, to, accepted, events, notFinite, resumed } = result;
  const lines = [
    `Pulled ${count(accepted, 'row')}, standing for ${count(events, 'event')}, from before ${to} into ${namespace}.`,
  ];
  if (resumed) lines.push('What an earlier run had stored was left out.');
  else if (accepted === 0)
    lines.push("The dataset has no rows in that range. Check its name, and the account's id.");
  if (notFinite > 0) lines.push(`${count(notFinite, 'value')} that were NaN or infinite are stored as 0.`);
  return lines.join('\n');
}
