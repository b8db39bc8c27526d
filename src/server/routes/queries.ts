import { z } from 'zod';
import { SQL_BYTES_MAX } from '../../db/sql/limits.js';
import { QUERY_INFO } from '../answers.js';
import { textOfBytes } from '../compat/exchange.js';
import { type Route, route } from '../route.js';

const PARAMETER_PREFIX = 'param_';

export const QUERY_ROUTES: readonly Route[] = [
  route({
    method: 'POST',
    path: '/v1/sql',
    name: 'query',
    answeredBy: 'any',
    summary: 'Runs SQL.',
    options: z.object({
      format: z.string().optional().describe('For SQL without a FORMAT. By default JSON.'),
    }),
    optionPrefix: [PARAMETER_PREFIX, 'param_NAME gives the value of {NAME:Type}.'],
    media: { 'text/plain': 'One statement.' },
    answer: { 'application/json': "ClickHouse's FORMAT JSON.", '*/*': 'The format that was asked for.' },
    async handle({ session, options: { format, ...parameters }, body, signal, reply }) {
      const params = Object.fromEntries(
        Object.entries<string>(parameters).map(([name, value]) => [
          name.slice(PARAMETER_PREFIX.length),
          value,
        ]),
      );
      const result = await session.stream(textOfBytes(await body(SQL_BYTES_MAX)), { format, params, signal });
      const { partsRead, partsStored } = result;
      if (partsStored !== undefined)
        reply.headers({ 'tallyhouse-parts-read': partsRead, 'tallyhouse-parts-stored': partsStored });
      return reply
        .type(result.contentType)
        .headers({ 'tallyhouse-format': result.format, 'tallyhouse-query-id': result.queryId })
        .send(result.body);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/queries',
    name: 'listQueries',
    answeredBy: 'this',
    summary: "Lists the queries that wait or run: for an admin all, and else the token's own.",
    answer: z.object({ queries: z.array(QUERY_INFO) }),
    handle: async ({ session }) => ({ queries: await session.queries() }),
  }),
  route({
    method: 'DELETE',
    path: '/v1/queries/{id}',
    name: 'cancelQuery',
    answeredBy: 'this',
    summary: 'Cancels one of those.',
    handle: ({ session, at }) => session.cancelQuery(at('id')),
  }),
];
