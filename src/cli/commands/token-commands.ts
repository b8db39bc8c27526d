import { Command } from 'commander';
import type { NewToken, TokenChanges, TokenInfo } from '../../api/index.js';
import { count } from '../../base/errors/wording.js';
import { refusal } from '../../formats/files/refusal.js';
import { addLimit, type LimitFlags, withMidnight } from '../flags.js';
import { describeLimits, drawList } from '../output/list.js';
import { commandGroup, exampleHelp, reportCommand } from './report-command.js';

interface TokenFlags {
  readonly name?: string;
  readonly read?: string[];
  readonly write?: string[];
  readonly manage?: string[];
  readonly ceiling?: TokenChanges['ceilings'];
  readonly index?: string;
  readonly billing?: boolean;
  readonly admin?: boolean;
  readonly trusted?: boolean;
  readonly expires?: string;
  readonly limit?: LimitFlags;
}

/** A comma always separates, since no pattern has one. */
const addPatterns = (text: string, earlier: readonly string[] = []): string[] => [
  ...earlier,
  ...text.split(/\s*,\s*/),
];

function addCeiling(text: string, earlier: object = {}): object {
  const [name = '', value = ''] = text.split('=');
  return { ...earlier, [name]: value === 'none' ? null : /^\d+$/.test(value) ? Number(value) : value };
}

/** Takes a token's id, or its secret, which holds the id: whoever finds a leaked token has only the secret. */
const parseTokenId = (text: string): string => /^th_([\da-f]{16})_/.exec(text)?.[1] ?? text;

const onToken = (name: string, description: string): Command =>
  new Command(name).description(description).argument('<id>', 'or its secret', parseTokenId);

const withDetails = (command: Command): Command =>
  command
    .option('--name <text>', 'what it is for')
    .option(
      '--trusted',
      'with an index: let it take free slots, and write rows that could lower its bill or bill another',
    )
    .option('--no-trusted', 'do not let it, which is the default')
    .option('--limit <name=number>', 'such as rowsPerSecond=1000, or NAME=none; may be repeated', addLimit)
    .option(
      '--ceiling <name=value>',
      'with --manage: such as retention=90d, or NAME=none; may be repeated',
      addCeiling,
    );

const describeTokens = (tokens: readonly TokenInfo[]): string =>
  drawList(tokens, 'There are no tokens.', {
    id: ({ id }) => id,
    name: ({ name }) => name,
    read: ({ admin, read }) => (admin ? '(admin)' : read.join(' ')),
    write: ({ admin, write }) => (admin ? '(admin)' : write.join(' ')),
    index: ({ index, trusted }) => (index !== null && trusted ? `${index} (trusted)` : (index ?? '')),
    ...(tokens.some(({ billing }) => billing) && {
      billing: ({ billing }: TokenInfo) => (billing ? 'yes' : ''),
    }),
    ...(tokens.some(({ manage }) => manage.length > 0) && {
      manage: ({ manage }: TokenInfo) => manage.join(' '),
      ceilings: ({ ceilings }: TokenInfo) =>
        Object.entries(ceilings)
          .map((pair) => pair.join('='))
          .join(' '),
    }),
    ...(tokens.some(({ madeBy }) => madeBy !== null) && {
      'made by': ({ madeBy }: TokenInfo) => madeBy ?? '',
    }),
    expires: ({ expiresAt, expired }) => (expired ? `${expiresAt} (expired)` : (expiresAt ?? 'never')),
    limits: ({ limits }) => describeLimits(limits),
    ...(tokens.some(({ suspended }) => suspended) && {
      status: ({ suspended }: TokenInfo) => (suspended ? 'suspended' : 'working'),
    }),
  });

function resumeCommand(): Command {
  const command = new Command('resume')
    .description('let a token work again after a restore or a salvage')
    .argument('[id]', 'or its secret', parseTokenId)
    .option('--all', 'every token; first revoke those that should stay revoked');
  return reportCommand(command, {
    example: 'token resume --all --data ./data',
    run(store, { all = false }: { all?: boolean }, id: string | undefined) {
      if (all === (id !== undefined)) throw refusal("Give either a token's id or --all.");
      return store.resumeTokens(id);
    },
    describe: ({ resumed }) => `Resumed ${count(resumed, 'token')}.`,
  });
}

export function tokenCommand(): Command {
  const create = withDetails(new Command('create'))
    .description('make a token, and print its secret')
    .option('--read <pattern>', 'namespaces that it may read, such as "team-*"; may be repeated', addPatterns)
    .option('--write <pattern>', 'those that it may write; may be repeated', addPatterns)
    .option(
      '--manage <pattern>',
      'those that it looks after, and makes tokens for; may be repeated',
      addPatterns,
    )
    .option('--index <value>', 'limit it to the rows with this index1')
    .option(
      '--billing',
      "let it read balances; with an index, that customer's, and its drafts and statements",
    )
    .option('--admin', 'let it do everything')
    .option(
      '--expires <when>',
      'a duration such as 30d, or a UTC date or time such as 2030-01-01',
      withMidnight,
    );
  const commands = [
    reportCommand(create, {
      example: "token create --read 'team-a*' --write 'team-a*' --expires 90d --data ./data",
      mayCreate: true,
      run(store, flags: TokenFlags) {
        const { name, read, write, manage, index, billing, admin, trusted, expires } = flags;
        if (!admin && !billing && (read ?? write ?? manage) === undefined)
          throw refusal('Say what the token may do, with --read, --write, --manage, --billing or --admin.');
        const expiry = expires?.includes('-') ? { expiresAt: expires } : { expiresIn: expires };
        const rights = { read, write, manage, index, billing, admin, trusted };
        return store.createToken({
          name,
          ...rights,
          limits: flags.limit,
          ceilings: flags.ceiling,
          ...expiry,
        });
      },
      describe({ id, token }: NewToken): string {
        // The secret alone goes to standard output, for $(…).
        console.error(`Made the token ${id}. Its secret cannot be shown again:`);
        return token;
      },
    }),
    reportCommand(new Command('list').description('list the tokens'), {
      example: 'token list --data ./data',
      run: (store) => store.tokens(),
      describe: describeTokens,
    }),
    reportCommand(withDetails(onToken('change', "change a token's name, limits, ceilings or trust")), {
      example: 'token change 3f9c2a7d1b6e8054 --limit queriesAtOnce=2 --data ./data',
      run: (store, { name, trusted, limit: limits, ceiling: ceilings }: TokenFlags, id) =>
        store.changeToken(id, { name, trusted, limits, ceilings }),
      describe: (token) => describeTokens([token]),
    }),
    reportCommand(onToken('revoke', 'revoke a token'), {
      example: 'token revoke 3f9c2a7d1b6e8054 --data ./data',
      run: (store, _, id) => store.revokeToken(id),
      describe: (_, id) => `Revoked ${id}.`,
    }),
    resumeCommand(),
  ];
  const help = exampleHelp('token list --data ./data');
  return commandGroup('token', 'make, list, change, revoke and resume tokens', commands, help);
}
