import { z } from 'zod';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { ERASURE_REQUEST } from '../../features/retention/erasures.js';
import { HOLD_REQUEST, REASON } from '../../features/retention/holds.js';
import { ASSUMED_POLICIES } from '../../features/retention/storage-policy.js';
import { ERASURE_INFO, HOLD_INFO, STORAGE_REPORT, SWEEP_RESULT } from '../answers.js';
import type { Route } from '../route.js';
import { forAdmins, route, SWITCH } from '../route.js';

const HOLD_PATH = '/v1/namespaces/{namespace}/holds/{name}';
const ERASURES = z.object({ erasures: z.array(ERASURE_INFO) });

export const RETENTION_ROUTES: readonly Route[] = forAdmins([
  route({
    method: 'POST',
    path: '/v1/admin/sweep',
    name: 'sweep',
    summary:
      'Deletes what retentions and the disk budget say. A dry run only lists it, under the policies in the body if any.',
    options: z.object({ dry_run: SWITCH }),
    json: ASSUMED_POLICIES,
    answer: SWEEP_RESULT,
    async handle({ session, options, json }) {
      if (options.dry_run === 'true') return session.previewSweep(json);
      if (Object.keys(json).length === 0) return session.sweep();
      throw new TallyhouseError('invalid-argument', 'Only a dry run takes policies. Add ?dry_run=true.');
    },
  }),
  route({
    method: 'GET',
    path: '/v1/storage',
    name: 'getStorage',
    summary: "Gives each namespace's size, share and growth, and the retention that it will really get.",
    answer: STORAGE_REPORT,
    handle: ({ session }) => session.storage(),
  }),
  route({
    method: 'PUT',
    path: HOLD_PATH,
    name: 'placeHold',
    summary: 'Places or replaces a legal hold.',
    json: HOLD_REQUEST,
    answer: HOLD_INFO,
    handle: ({ session, at, json }) => session.placeHold(at('namespace'), at('name'), json),
  }),
  route({
    method: 'DELETE',
    path: HOLD_PATH,
    name: 'liftHold',
    summary: 'Lifts a legal hold.',
    handle: ({ session, at }) => session.liftHold(at('namespace'), at('name')),
  }),
  route({
    method: 'POST',
    path: '/v1/namespaces/{namespace}/erasures',
    name: 'erase',
    summary: 'Hides the rows of an index1 or of a range of time at once, and purges them in the background.',
    json: ERASURE_REQUEST,
    answer: ERASURE_INFO,
    handle: ({ session, at, json }) => session.erase(at('namespace'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/erasures',
    name: 'listErasures',
    summary: 'Lists the erasures, oldest first.',
    answer: ERASURES,
    handle: async ({ session }) => ({ erasures: await session.erasures() }),
  }),
  route({
    method: 'GET',
    path: '/v1/erasures/{id}',
    name: 'getErasure',
    summary: 'Says whether an erasure has been purged.',
    answer: ERASURE_INFO,
    handle: ({ session, at }) => session.erasure(at('id')),
  }),
  route({
    method: 'POST',
    path: '/v1/admin/purge',
    name: 'purge',
    summary: 'Purges erased rows now, and lists the erasures.',
    answer: ERASURES,
    handle: ({ session }) => session.purge().then(async () => ({ erasures: await session.erasures() })),
  }),
  route({
    method: 'DELETE',
    path: '/v1/namespaces/{namespace}',
    name: 'deleteNamespace',
    summary: 'Erases a whole namespace, with its settings.',
    options: z.object({ reason: REASON }),
    answer: ERASURE_INFO,
    // A body would mean to erase less. A client turns `…/holds/..` into this path with a slash at its end.
    json: z.strictObject({}),
    async handle({ session, at, options, reply }) {
      if (reply.request.url.split('?')[0]?.endsWith('/'))
        throw new TallyhouseError(
          'invalid-argument',
          'To delete a whole namespace, name it without a slash at the end.',
        );
      return session.deleteNamespace(at('namespace'), options);
    },
  }),
]);
