import type { Actor } from '../db/access/actor.js';
import { OwnReader } from '../db/query/own-reader.js';
import { sampleCpu } from '../features/monitoring/diagnosis/cpu-sampler.js';
import { diagnose } from '../features/monitoring/diagnosis/doctor.js';
import type { DoctorFinding } from '../features/monitoring/diagnosis/examination.js';
import type { Profile, ProfileRequest } from '../features/monitoring/diagnosis/profile.js';
import { profileOf } from '../features/monitoring/diagnosis/profile.js';
import type { CpuProfile } from '../features/monitoring/diagnosis/profile-formats.js';
import { adminActs } from './admin-acts.js';
import type { Services } from './services.js';

/** With a tenant's token, each fails with `forbidden`. */
export interface DiagnosisMethods {
  /** Where the time of queries, writes and jobs has gone, as the stacks of a flame graph. */
  profile(request?: ProfileRequest): Promise<Profile>;
  /** Samples the main thread with V8's profiler, by default for 10 seconds. */
  cpuProfile(request?: { readonly seconds?: number }): Promise<CpuProfile>;
  /** What is wrong, in plain words. */
  doctor(): Promise<DoctorFinding[]>;
}

export function diagnosisMethods({ store, queries }: Services, actorNow: () => Actor): DiagnosisMethods {
  const { act, housekeeping } = adminActs(store, actorNow);
  const { host, settings } = store.workshop;
  return {
    profile: (request = {}) =>
      act((actor) => profileOf(new OwnReader(queries, actor), host.clock.now(), request)),
    cpuProfile: (request = {}) => housekeeping('cpu-profile', () => sampleCpu(store.workshop, request)),
    doctor: () =>
      act((actor) =>
        diagnose({
          store,
          reader: new OwnReader(queries, actor),
          state: store.applied,
          settings,
          nowMs: host.clock.now(),
        }),
      ),
  };
}
