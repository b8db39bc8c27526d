import { z } from 'zod';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { NAMESPACE_CHANGES } from '../../db/ingest/namespace-changes.js';
import { NAMESPACE_INFO, STATS } from '../answers.js';
import { type Route, route } from '../route.js';

export const NAMESPACE_ROUTES: readonly Route[] = [
  route({
    method: 'GET',
    path: '/v1/namespaces',
    name: 'listNamespaces',
    answeredBy: 'any',
    summary: 'Lists the namespaces that the token may read, in order of name.',
    answer: z.object({ namespaces: z.array(NAMESPACE_INFO) }),
    handle: async ({ session }) => ({ namespaces: await session.namespaces() }),
  }),
  route({
    method: 'GET',
    path: '/v1/namespaces/{namespace}',
    name: 'getNamespace',
    answeredBy: 'any',
    summary: "Gives a namespace's settings and counts.",
    answer: NAMESPACE_INFO,
    async handle({ session, at }) {
      const info = await session.namespace(at('namespace'));
      if (info === undefined)
        throw new TallyhouseError('not-found', `There is no namespace ${shown(at('namespace'))}.`);
      return info;
    },
  }),
  route({
    method: 'PATCH',
    path: '/v1/namespaces/{namespace}',
    name: 'configureNamespace',
    summary: 'Creates or changes a namespace.',
    isForAdmins: true,
    json: NAMESPACE_CHANGES,
    answer: NAMESPACE_INFO,
    handle: ({ session, at, json }) => session.configure(at('namespace'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/stats',
    name: 'getStats',
    answeredBy: 'any',
    summary: 'Counts what the token may read.',
    answer: STATS,
    handle: ({ session }) => session.stats(),
  }),
];
