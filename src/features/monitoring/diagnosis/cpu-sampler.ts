import { z } from 'zod';
import { checkObject } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { pause } from '../../../base/host/pause.js';
import type { CpuProfile } from '../../../base/observe/profile-formats.js';
import type { Environment } from '../../../storage/interfaces.js';

const SECONDS_MAX = 120;

export const SAMPLING = z.strictObject({
  seconds: z.number().positive().max(SECONDS_MAX, `expected at most ${SECONDS_MAX}`).optional(),
});

let isSampling = false;

/** V8's profile of this process's main thread. */
export async function sampleCpu(
  { host, signal }: Environment,
  request: z.input<typeof SAMPLING>,
): Promise<CpuProfile> {
  const { seconds = 10 } = checkObject(SAMPLING, request);
  const session = new (await import('node:inspector/promises')).Session();
  if (isSampling) throw new TallyhouseError('conflict', 'A CPU profile is being taken already.');
  isSampling = true;
  try {
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.start');
    // If the store closes, the profile so far is returned.
    await pause(host.clock, 1000 * seconds, signal).catch(() => {});
    return (await session.post('Profiler.stop')).profile;
  } finally {
    session.disconnect();
    isSampling = false;
  }
}
