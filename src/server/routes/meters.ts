import { z } from 'zod';
import { METER_DEFINITION } from '../../features/billing/meters/meter-definition.js';
import { USAGE_REQUEST } from '../../features/billing/meters/usage.js';
import { METER_INFO, USAGE_RESULT } from '../billing-answers.js';
import type { Route } from '../route.js';
import { route } from '../route.js';

export const METER_ROUTES: readonly Route[] = [
  route({
    method: 'PUT',
    path: '/v1/meters/{name}',
    name: 'setMeter',
    summary: 'Creates or replaces a meter.',
    isForAdmins: true,
    json: METER_DEFINITION,
    answer: METER_INFO,
    handle: ({ session, at, json }) => session.setMeter(at('name'), json),
  }),
  route({
    method: 'GET',
    path: '/v1/meters',
    name: 'listMeters',
    summary: 'Lists the meters of the namespaces that the token may read.',
    answer: z.object({ meters: z.array(METER_INFO) }),
    handle: async ({ session }) => ({ meters: await session.meters() }),
  }),
  route({
    method: 'GET',
    path: '/v1/meters/{name}',
    name: 'getMeter',
    summary: 'Gives one of those.',
    answer: METER_INFO,
    handle: ({ session, at }) => session.meter(at('name')),
  }),
  route({
    method: 'POST',
    path: '/v1/meters/{name}/usage',
    name: 'getUsage',
    answeredBy: 'any',
    summary: "Gives a meter's usage, up to the last acknowledged event.",
    json: USAGE_REQUEST,
    answer: USAGE_RESULT,
    handle: ({ session, at, json, signal }) => session.usage(at('name'), json, { signal }),
  }),
  route({
    method: 'DELETE',
    path: '/v1/meters/{name}',
    name: 'deleteMeter',
    summary: 'Deletes a meter that no plan or alert uses.',
    isForAdmins: true,
    handle: ({ session, at }) => session.deleteMeter(at('name')),
  }),
];
