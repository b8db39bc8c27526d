import { z } from 'zod';
import { SWITCH_OPTION } from '../../base/contract/result-schemas.js';
import { knownOptions } from '../../base/errors/known-options.js';
import { operationsOn } from '../../db/operation.js';
import { type ApplyServices, applyConfiguration } from './apply-steps.js';
import { CONFIGURATION, type Configuration } from './configuration.js';
import { APPLY_RESULT } from './results.js';

const operation = operationsOn<ApplyServices>();

const CONFIGURATION_BYTES_MAX = 32 * 1024 * 1024;

export const APPLY_OPERATIONS = {
  /** Sets all that the document has, or, if any of it is wrong, nothing. */
  apply: operation({
    route: 'POST /v1/apply',
    summary:
      'Sets namespaces, views, meters, plans, customers and alerts from one document, and answers what changed.',
    access: 'manager',
    query: z.object({ dryRun: SWITCH_OPTION }),
    body: CONFIGURATION,
    bodyBytesMax: CONFIGURATION_BYTES_MAX,
    answer: APPLY_RESULT,
    run(context, configuration: Configuration, options?: { readonly dryRun?: boolean }) {
      const { dryRun = false } = knownOptions(options, { dryRun: true });
      return applyConfiguration(context, context.actor, configuration, dryRun);
    },
  }),
};
