import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { SAMPLING } from '../../features/monitoring/diagnosis/cpu-sampler.js';
import type { DoctorFinding } from '../../features/monitoring/diagnosis/examination.js';
import { CONDITIONS } from '../../features/monitoring/diagnosis/examination.js';
import type { Profile } from '../../features/monitoring/diagnosis/profile.js';
import { PROFILE_REQUEST } from '../../features/monitoring/diagnosis/profile.js';
import {
  cpuProfileOf,
  foldedStacks,
  stacksOfCpuProfile,
} from '../../features/monitoring/diagnosis/profile-formats.js';
import { text, whole } from '../answer-parts.js';
import type { Route } from '../route.js';
import { forAdmins, route } from '../route.js';

const FORMAT = z.enum(['json', 'folded', 'cpuprofile'], 'expected json, folded or cpuprofile').optional();

const PROFILE = z.object({
  kind: z.enum(['wall', 'cpu']),
  stacks: z.array(z.object({ frames: z.array(text), micros: whole, baseMicros: whole.optional() })),
}) satisfies z.ZodType<Profile>;

const FINDING = z.object({
  condition: z.enum(CONDITIONS),
  summary: text,
  advice: text,
}) satisfies z.ZodType<DoctorFinding>;

function exported(reply: FastifyReply, format: z.input<typeof FORMAT>, profile: Profile): unknown {
  if (format === 'folded') return reply.type('text/plain; charset=utf-8').send(foldedStacks(profile.stacks));
  return format === 'cpuprofile' ? cpuProfileOf(profile.stacks) : profile;
}

export const DIAGNOSIS_ROUTES: readonly Route[] = forAdmins([
  route({
    method: 'POST',
    path: '/v1/profile',
    name: 'getProfile',
    summary:
      'Gives the stacks of a flame graph of queries, writes and jobs, by the wall clock or by processor time.',
    options: z.object({ format: FORMAT }),
    json: PROFILE_REQUEST,
    answer: PROFILE,
    handle: async ({ session, json, options, reply }) =>
      exported(reply, options.format, await session.profile(json)),
  }),
  route({
    method: 'POST',
    path: '/v1/admin/cpu-profile',
    name: 'takeCpuProfile',
    answeredBy: 'this',
    summary: "Samples the server's main thread with V8's profiler.",
    options: z.object({ format: FORMAT }),
    json: SAMPLING,
    answer: PROFILE,
    async handle({ session, json, options: { format }, reply }) {
      const taken = await session.cpuProfile(json);
      return format === 'cpuprofile'
        ? taken
        : exported(reply, format, { kind: 'cpu', stacks: stacksOfCpuProfile(taken) });
    },
  }),
  route({
    method: 'GET',
    path: '/v1/doctor',
    name: 'getFindings',
    summary: 'Says what is wrong, in plain words.',
    answer: z.object({ findings: z.array(FINDING) }),
    handle: async ({ session }) => ({ findings: await session.doctor() }),
  }),
]);
