import { z } from 'zod';
import { whole } from '../../base/contract/result-schemas.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { operationsOn } from '../operation.js';
import type { QueryRunner } from '../query/query-runner.js';
import { chainOf, OWNER } from './actor.js';
import { NEW_TOKEN, TOKEN_INFO } from './results.js';
import { TOKEN_CHANGES, TOKEN_REQUEST, type TokenChanges, type TokenRequest } from './token-request.js';
import type { Tokens } from './tokens.js';

interface Services {
  readonly tokens: Tokens;
  readonly queries: QueryRunner;
}

const operation = operationsOn<Services>();

export const TOKEN_OPERATIONS = {
  ownToken: operation({
    route: 'GET /v1/whoami',
    summary: 'Says what the token of this request may do.',
    access: 'tenant',
    only: 'route',
    answer: TOKEN_INFO.pick({
      id: true,
      admin: true,
      read: true,
      write: true,
      index: true,
      billing: true,
      manage: true,
    }),
    run: ({ actor: { id, admin, read, write, index, billing = false, manage = [] } }) => ({
      id,
      admin,
      read,
      write,
      index: index ?? null,
      billing,
      manage,
    }),
  }),

  createToken: operation({
    route: 'POST /v1/tokens',
    summary: 'Makes a token. Its secret is shown only here.',
    access: 'manager',
    body: TOKEN_REQUEST,
    answer: NEW_TOKEN,
    run: ({ tokens, actor }, request: TokenRequest) => tokens.create(actor, request),
  }),

  /** Oldest first. */
  tokens: operation({
    route: 'GET /v1/tokens',
    summary: 'Lists the tokens, oldest first.',
    access: 'manager',
    answer: TOKEN_INFO,
    listedAs: 'tokens',
    run: ({ tokens, actor }) => tokens.list(actor),
  }),

  changeToken: operation({
    route: 'PATCH /v1/tokens/{id}',
    summary: "Changes a token's name, limits or ceilings.",
    access: 'manager',
    body: TOKEN_CHANGES,
    answer: TOKEN_INFO,
    run: ({ tokens, actor }, id: string, changes: TokenChanges) => tokens.change(actor, id, changes),
  }),

  /** Lets the tokens that a restore or a salvage has suspended work again: all of them, or the one with this id. */
  resumeTokens: operation({
    route: 'POST /v1/admin/resume-tokens',
    summary: 'Lets the tokens that a restore or a salvage has suspended work again.',
    body: z.strictObject({ id: z.string().optional().describe('Only this one.') }),
    answer: z.object({ resumed: whole }),
    run: ({ tokens, actor }, id?: string) => tokens.resume(actor, id),
    serve: ({ body }, resumeTokens) => resumeTokens(body.id),
    send: (request, id) => request({ body: { id } }),
  }),

  /** It stops that token's queries too. */
  revokeToken: operation({
    route: 'DELETE /v1/tokens/{id}',
    summary: 'Revokes a token and those that it has made, and stops their queries.',
    access: 'manager',
    async run({ tokens, queries, actor }, id: string) {
      await tokens.revoke(actor, id);
      for (const query of queries.activeOf(OWNER)) {
        if (chainOf(query.actor).some((each) => each.id === id))
          query.stop(new TallyhouseError('unauthorized', 'The token was revoked.'));
      }
    },
  }),
};
