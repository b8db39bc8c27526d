import { z } from 'zod';
import { TextAnswer } from '../../../base/contract/route.js';
import { jsonPieces } from '../../../base/jobs/sliced-json.js';
import { PROFILE, type Profile } from '../../../base/observe/profile.js';
import {
  buildCpuProfile,
  type CpuProfile,
  foldedStacks,
  stacksOfCpuProfile,
} from '../../../base/observe/profile-formats.js';
import { operationsOn } from '../../../db/operation.js';
import type { QueryRunner } from '../../../db/query/query-runner.js';
import { SystemReader } from '../../../db/query/system-reader.js';
import type { CheckedStore } from './check-context.js';
import { SAMPLING, sampleCpu } from './cpu-sampler.js';
import { diagnose } from './doctor.js';
import { PROFILE_REQUEST, type ProfileRequest, readProfile } from './profile.js';
import { DOCTOR_FINDING } from './results.js';

interface Services {
  readonly store: CheckedStore;
  readonly queries: QueryRunner;
  /** Undefined without a key. */
  readonly stripe: object | undefined;
}

const operation = operationsOn<Services>();

const FORMAT = z.enum(['json', 'folded', 'cpuprofile'], 'expected json, folded or cpuprofile').optional();

function asCpuProfileFile(profile: CpuProfile): TextAnswer {
  return new TextAnswer('application/json; charset=utf-8', jsonPieces(profile));
}

function inFormat(format: z.output<typeof FORMAT>, profile: Profile): Profile | TextAnswer {
  if (format === 'folded') return new TextAnswer('text/plain; charset=utf-8', foldedStacks(profile.stacks));
  return format === 'cpuprofile' ? asCpuProfileFile(buildCpuProfile(profile.stacks)) : profile;
}

export const DIAGNOSIS_OPERATIONS = {
  /** Where the time of queries, writes and jobs has gone, as the stacks of a flame graph. */
  profile: operation({
    route: 'POST /v1/profile',
    operationId: 'getProfile',
    summary:
      'Gives the stacks of a flame graph of queries, writes and jobs, by the wall clock or by processor time.',
    query: z.object({ format: FORMAT }),
    body: PROFILE_REQUEST,
    answer: PROFILE,
    run: ({ store, queries, actor, clientGone }, request: ProfileRequest = {}) =>
      readProfile(new SystemReader(queries, actor, {}, clientGone?.()), store.env.host.clock.now(), request),
    serve: async ({ query, body }, profile) => inFormat(query.format, await profile(body)),
  }),

  /** Samples the main thread with V8's profiler, by default for 10 seconds. */
  cpuProfile: operation({
    route: 'POST /v1/admin/cpu-profile',
    operationId: 'takeCpuProfile',
    summary: "Samples the server's main thread with V8's profiler.",
    answeredBy: 'this',
    query: z.object({ format: FORMAT }),
    body: SAMPLING,
    answer: PROFILE,
    run: ({ store }, request: { readonly seconds?: number } = {}) => sampleCpu(store.env, request),
    audit: { action: 'cpu-profile', onlyWithToken: true },
    async serve({ query, body }, cpuProfile) {
      const taken = await cpuProfile(body);
      if (query.format === 'cpuprofile') return asCpuProfileFile(taken);
      return inFormat(query.format, { kind: 'cpu', stacks: stacksOfCpuProfile(taken) });
    },
    send: (request, body) => request({ query: { format: 'cpuprofile' }, body }),
  }),

  /** What is wrong, in plain words. */
  doctor: operation({
    route: 'GET /v1/doctor',
    operationId: 'getFindings',
    summary: 'Says what is wrong, in plain words.',
    answer: DOCTOR_FINDING,
    listedAs: 'findings',
    run: ({ store, queries, stripe, actor }) =>
      diagnose({
        store,
        reader: new SystemReader(queries, actor),
        state: store.metastore.applied,
        settings: store.env.settings,
        nowMs: store.env.host.clock.now(),
        hasStripeKey: stripe !== undefined,
      }),
  }),
};
