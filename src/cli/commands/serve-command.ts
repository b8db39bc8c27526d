import { Command, InvalidArgumentError } from 'commander';
import type { z } from 'zod';
import type { Settings } from '../../api/index.js';
import { parseBudget, STORAGE_OPTIONS } from '../../api/open-options.js';
import { NO_POLICY } from '../flags.js';
import { exampleHelp } from './report-command.js';
import { DEMO_DIRECTORY, type ServeFlags, serve } from './serve.js';
import { resolveServeOptions } from './serve-options.js';

const DEFAULT_PORT = 7420;

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a number up to 65535; 0 takes any free one.');
}

function addSetting(pair: string, earlier: Partial<Settings> = {}): Partial<Settings> {
  const [, name, value] = /^(\w+)=(\d+|Infinity)$/.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write it as NAME=NUMBER.');
  return { ...earlier, [name]: Number(value) };
}

function checkedUnlessNone(schema: z.ZodType): (text: string) => string {
  return (text) => {
    if (text === NO_POLICY) return text;
    const issue = schema.safeParse(text).error?.issues[0];
    if (issue === undefined) return text;
    throw new InvalidArgumentError(`${issue.message.replace(/^e/, 'E')}; or "${NO_POLICY}".`);
  };
}

function addOrigin(text: string, earlier: readonly string[] = []): string[] {
  const origin = /^https?:\/\/[^/*]+\/?$/.test(text) && URL.canParse(text) ? new URL(text).origin : undefined;
  if (origin === undefined && text !== '*')
    throw new InvalidArgumentError(
      'An origin is written as https://app.example.com, without a path, or as *.',
    );
  return [...earlier, origin ?? text];
}

function parseSize(text: string): number {
  const bytes = parseBudget(text, Number.NaN);
  if (bytes >= 0) return bytes;
  throw new InvalidArgumentError('A size is written as 10GiB or 500MB, from 64KiB.');
}

function parseDays(text: string): number {
  if (/^\d{1,5}d$/.test(text)) return Number.parseInt(text, 10);
  throw new InvalidArgumentError('Write it as a number of days, such as 7d.');
}

function parseNodeUrl(text: string): string {
  if (/^https?:\/\/[^/@?#]{1,300}\/?$/.test(text) && URL.canParse(text)) return new URL(text).origin;
  throw new InvalidArgumentError('Write it as http://10.0.0.5:7420, without a path.');
}

export function serveCommand(): Command {
  return new Command('serve')
    .description('serve a store over HTTP')
    .option('--config <file>', 'take options from this YAML file, unless a flag or a variable gives them')
    .option('--data <dir>', 'the data directory; it is created if need be')
    .option('--port <number>', 'the port', parsePort, DEFAULT_PORT)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--url-file <file>', "write the server's URL to this file once it is ready")
    .option(
      '--default-retention <duration>',
      'for namespaces without their own, such as 90d; it stays until another is given, or none',
      checkedUnlessNone(STORAGE_OPTIONS.shape.defaultRetention),
    )
    .option(
      '--disk-budget <size>',
      'stay under this, such as 10GiB or 90%, by evicting old days; it stays likewise',
      checkedUnlessNone(STORAGE_OPTIONS.shape.diskBudget),
    )
    .option('--tls-cert <file>', 'serve HTTPS, with this certificate and its chain, in PEM')
    .option('--tls-key <file>', "the certificate's key")
    .option(
      '--cors-origin <origin>',
      'let pages of this origin, or of *, call the server; may be repeated',
      addOrigin,
    )
    .option('--parts <url>', 'keep the parts in s3://bucket/prefix; those that are local move there first')
    .option('--cache-size <size>', 'for local copies of those parts (default: 10GiB)', parseSize)
    .option(
      '--keep-local <days>',
      'keep the parts of the last days, such as 7d, local beside that',
      parseDays,
    )
    .option('--log <url>', 'be a node of the cluster whose log is at nats://host:4222,…/stream')
    .option(
      '--advertise <url>',
      'where the other nodes reach this one, if not where it listens',
      parseNodeUrl,
    )
    .option('--reseed', "start a cluster's lost stream anew from this node")
    .option('--engine <url>', 'run queries of parts on this ClickHouse server')
    .option('--demo', `generate traffic for a few tenants (in ./${DEMO_DIRECTORY} unless --data is given)`)
    .option('--set <name=number>', 'change a setting, such as queryMsMax=600000; may be repeated', addSetting)
    .addHelpText(
      'after',
      '\nEach option with a value has a variable, such as TALLYHOUSE_DISK_BUDGET.\nThe admin token is TALLYHOUSE_ADMIN_TOKEN, or else is kept in DIR/admin-token.\nWith TALLYHOUSE_STRIPE_KEY, statements go to Stripe.',
    )
    .addHelpText('after', exampleHelp('serve --data ./data --port 7420'))
    .action(async (_, command: Command) =>
      serve((await resolveServeOptions(command, process.env)) as unknown as ServeFlags),
    );
}
