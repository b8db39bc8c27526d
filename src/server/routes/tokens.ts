import { z } from 'zod';
import { TOKEN_CHANGES, TOKEN_REQUEST } from '../../db/access/token-request.js';
import { NEW_TOKEN, OWN_TOKEN, TOKEN_INFO } from '../answers.js';
import { type Route, route } from '../route.js';

export const TOKEN_ROUTES: readonly Route[] = [
  route({
    method: 'GET',
    path: '/v1/whoami',
    name: 'getOwnToken',
    summary: 'Says what the token of this request may do.',
    answer: OWN_TOKEN,
    async handle({ session }) {
      const { id, admin, read, write, index = null } = session.actor();
      return { id, admin, read, write, index };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/tokens',
    name: 'createToken',
    summary: 'Makes a token. Its secret is shown only here.',
    isForAdmins: true,
    json: TOKEN_REQUEST,
    answer: NEW_TOKEN,
    handle: ({ session, json }) => session.createToken(json),
  }),
  route({
    method: 'GET',
    path: '/v1/tokens',
    name: 'listTokens',
    summary: 'Lists the tokens, oldest first.',
    isForAdmins: true,
    answer: z.object({ tokens: z.array(TOKEN_INFO) }),
    handle: async ({ session }) => ({ tokens: await session.tokens() }),
  }),
  route({
    method: 'PATCH',
    path: '/v1/tokens/{id}',
    name: 'changeToken',
    summary: "Changes a token's name or limits.",
    isForAdmins: true,
    json: TOKEN_CHANGES,
    answer: TOKEN_INFO,
    handle: ({ session, at, json }) => session.changeToken(at('id'), json),
  }),
  route({
    method: 'POST',
    path: '/v1/admin/resume-tokens',
    name: 'resumeTokens',
    summary: 'Lets the tokens that a restore or a salvage has suspended work again.',
    isForAdmins: true,
    json: z.strictObject({ id: z.string().optional().describe('Only this one.') }),
    answer: z.object({ resumed: z.int() }),
    handle: ({ session, json }) => session.resumeTokens(json.id),
  }),
  route({
    method: 'DELETE',
    path: '/v1/tokens/{id}',
    name: 'revokeToken',
    summary: 'Revokes a token, and stops its queries.',
    isForAdmins: true,
    handle: ({ session, at }) => session.revokeToken(at('id')),
  }),
];
