import { z } from 'zod';
import { SQL_BYTES_MAX } from '../../api/dialect.js';
import { PARAMETER_PREFIX, SQL_ROUTE } from '../../api/stream-routes.js';
import { splitRoute } from '../../base/contract/route.js';
import { unwrapIfWhole } from '../../base/engine/result-stream.js';
import { textOfBytes } from '../request.js';
import { type Route, route } from '../route.js';

export const QUERY_ROUTE: Route = route({
  ...splitRoute(SQL_ROUTE),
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
      Object.entries<string>(parameters).map(([name, value]) => [name.slice(PARAMETER_PREFIX.length), value]),
    );
    const result = await session.stream(textOfBytes(await body(SQL_BYTES_MAX)), { format, params, signal });
    const { partsRead, partsStored } = result;
    if (partsStored !== undefined)
      reply.headers({ 'tallyhouse-parts-read': partsRead, 'tallyhouse-parts-stored': partsStored });
    return reply
      .type(result.contentType)
      .headers({ 'tallyhouse-format': result.format, 'tallyhouse-query-id': result.queryId })
      .send(unwrapIfWhole(result.body));
  },
});
