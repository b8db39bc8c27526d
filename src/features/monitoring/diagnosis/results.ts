import { z } from 'zod';
import { list, type Result, result, text, whole } from '../../../base/model/schemas.js';

const PROFILE_STACK = result({
  /** From the root. */
  frames: list(text),
  /** The time in its last frame itself. */
  micros: whole,
  /** The same in the earlier period. */
  baseMicros: whole.optional(),
});
export interface ProfileStack extends Result<typeof PROFILE_STACK> {}

export const PROFILE = result({
  kind: z.enum(['wall', 'cpu']),
  /** In order of their frames. */
  stacks: list<ProfileStack>(PROFILE_STACK),
});
export interface Profile extends Result<typeof PROFILE> {}

export const DOCTOR_FINDING = result({
  condition: z.enum([
    'latency-follows-parts',
    'waiting',
    'recurring-spikes',
    'tombstone-skips',
    'merge-debt',
    'billing-margin',
    'damaged-parts',
    'paused',
    'suspended-tokens',
    'waiting-periods',
    'stalled',
    'disk-full',
    'over-share',
  ]),
  /** What is wrong, and what to do about it. */
  summary: text,
  advice: text,
});
export interface DoctorFinding extends Result<typeof DOCTOR_FINDING> {}
