import { z } from 'zod';
import { list, type Result, result, text, whole } from '../contract/result-schemas.js';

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
