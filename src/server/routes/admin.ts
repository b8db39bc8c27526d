import { isAbsolute } from 'node:path';
import { z } from 'zod';
import type { ClusterInfo } from '../../api/cluster/cluster-node.js';
import { text, whole } from '../answer-parts.js';
import { BACKUP_RESULT, MARKS_STATS, REPAIR_RESULT, STATS, VERIFICATION } from '../answers.js';
import { PROMETHEUS_TYPE, prometheusText } from '../prometheus.js';
import { type Route, route } from '../route.js';

const SERVER_PATH = z.string('expected a path on the server').refine(isAbsolute, 'expected an absolute path');
const ACT = { method: 'POST', isForAdmins: true } as const;

const CLUSTER_INFO = z.object({
  role: z.enum(['leader', 'follower', 'alone']).nullable(),
  leader: text.nullable(),
  appliedIndex: whole.nullable(),
  stream: z.object({ name: text, replicas: whole, messages: whole, bytes: whole }).nullable(),
}) satisfies z.ZodType<ClusterInfo>;

export const ADMIN_ROUTES: readonly Route[] = [
  route({
    ...ACT,
    path: '/v1/admin/flush',
    name: 'flush',
    summary: 'Moves all that was acknowledged before the call into parts.',
    answer: STATS,
    handle: ({ session }) => session.flush().then(() => session.stats()),
  }),
  route({
    ...ACT,
    path: '/v1/admin/compact',
    name: 'compact',
    summary: 'Flushes, then merges until none of those rows shares a file with another namespace.',
    answer: STATS,
    handle: ({ session }) => session.compact().then(() => session.stats()),
  }),
  route({
    ...ACT,
    path: '/v1/admin/verify',
    name: 'verify',
    summary: 'Checks the whole store.',
    answer: VERIFICATION,
    handle: ({ session }) => session.verify(),
  }),
  route({
    ...ACT,
    path: '/v1/admin/backup',
    name: 'backup',
    summary: 'Backs up to a directory on the server.',
    json: z.strictObject({ to: SERVER_PATH, link: z.boolean().optional(), copy: z.boolean().optional() }),
    answer: BACKUP_RESULT,
    handle: ({ session, json }) => session.backup(json.to, { link: json.link, copy: json.copy }),
  }),
  route({
    ...ACT,
    path: '/v1/admin/repair',
    name: 'repair',
    summary: 'Replaces damaged parts from a backup.',
    json: z.strictObject({ from: SERVER_PATH }),
    answer: REPAIR_RESULT,
    handle: ({ session, json }) => session.repair(json.from),
  }),
  route({
    method: 'GET',
    path: '/v1/admin/marks',
    name: 'getMarksStats',
    answeredBy: 'this',
    summary: 'Gives the size of the dedup marks.',
    isForAdmins: true,
    answer: MARKS_STATS,
    handle: ({ session }) => session.marksStats(),
  }),
  route({
    method: 'GET',
    path: '/v1/cluster',
    name: 'getCluster',
    answeredBy: 'this',
    summary: "Gives this node's role, its leader, and the size of the stream.",
    isForAdmins: true,
    answer: CLUSTER_INFO,
    handle: ({ backing }) => backing.info(),
  }),
  route({
    method: 'GET',
    path: '/metrics',
    name: 'getMetrics',
    answeredBy: 'this',
    summary: 'Gives the metrics.',
    isForAdmins: true,
    answer: { 'text/plain': "Prometheus's text format." },
    handle: async ({ session, reply }) =>
      reply.type(PROMETHEUS_TYPE).send(await prometheusText(await session.metrics())),
  }),
];
