import { z } from 'zod';
import { list, named, type Result, result, text, whole } from '../../base/contract/result-schemas.js';
import {
  CHANGE_PREVIEW,
  type ChangePreview,
  SWEEP_RESULT,
  type SweepResult,
} from '../../features/retention/results.js';

const DIFFERENCE = result({
  /** With dots. */
  field: text,
  /** `null` where there is none. */
  before: z.unknown(),
  after: z.unknown(),
});
export interface Difference extends Result<typeof DIFFERENCE> {}

const CONFIGURATION_CHANGE = result({
  kind: z.enum([
    'namespace',
    'column',
    'meter',
    'plan',
    'customer',
    'grant',
    'line',
    'billing',
    'alert',
    'defaults',
    'view',
  ]),
  name: text,
  action: z.enum(['create', 'change']),
  fields: list<Difference>(DIFFERENCE),
  /** What follows from it. */
  note: text.nullable(),
});
export interface ConfigurationChange extends Result<typeof CONFIGURATION_CHANGE> {}

export const APPLY_RESULT = result({
  dryRun: z.boolean(),
  changes: list<ConfigurationChange>(CONFIGURATION_CHANGE),
  unchanged: whole,
  /** The namespaces whose rows may go sooner than before. */
  shortened: list(text),
  /** If there are any, in a dry run: what would go because of the document. */
  preview: named<ChangePreview>(CHANGE_PREVIEW).nullable(),
  /** If there are any: all that the next sweep would then delete. */
  sweep: named<SweepResult>(SWEEP_RESULT).nullable(),
});
export interface ApplyResult extends Result<typeof APPLY_RESULT> {}
