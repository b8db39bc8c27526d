import type { ReactNode } from 'react';
import type { MeterFailure } from '../../../../src/index.js';
import { useCaller } from '../../api/hooks.js';
import { count } from '../../ui/format.js';
import { Problem } from '../../ui/states.js';

const CUSTOMERS_NAMED = 5;

function nameCustomers({ customers }: MeterFailure): string {
  const names = customers
    .slice(0, CUSTOMERS_NAMED)
    .map(({ subject, name }) => (name === null ? subject : `${name} (${subject})`));
  const more = customers.length - names.length;
  return names.join(', ') + (more > 0 ? ` and ${count(more)} more` : '') || 'new subjects';
}

interface FailuresProps {
  readonly of: readonly MeterFailure[];
  /** What the page lacks for those customers, such as "draft". */
  readonly lacks: string;
}

/** Names each meter that has left something out of the list below it. */
export function Failures({ of: failures, lacks }: FailuresProps): ReactNode {
  const advice = useCaller().admin
    ? 'No statement that needs this meter closes meanwhile. Change the meter to allow for those rows, or void them.'
    : 'Ask your provider to mend it.';
  return failures.map((failure) => (
    <Problem
      key={failure.meter}
      title={`The meter ${failure.meter} fails, so there is no ${lacks} for ${nameCustomers(failure)}`}
      error={`${failure.message}\n${advice}`}
    />
  ));
}
