import { type ReactNode, useState } from 'react';
import type { CustomerSummary, Preview } from '../../../../../src/index.js';
import { useAnswer } from '../../../api/hooks.js';
import { call } from '../../../api/request.js';
import { Input, named, type ReadField, Select } from '../../../ui/controls.js';
import { byName } from '../../../ui/search.js';
import { Loaded } from '../../../ui/states.js';
import { PreviewAmounts } from './preview-amounts.js';
import { PreviewedForm, type Proposal } from './previewed-form.js';

const LABELS = { plan: 'Plan', from: 'From' };

function Fields({ current }: { readonly current: string | undefined }): ReactNode {
  const [chosen, setChosen] = useState(current);
  return (
    <Loaded of={useAnswer('GET /v1/plans', {})} what="the plans" height={54}>
      {({ plans }) => {
        const plan = chosen ?? plans[0]?.name ?? '';
        return (
          <div className="row">
            <Select label="Plan" value={plan} choices={named(plans.map(byName))} onChange={setChosen} />
            <input type="hidden" name="plan" value={plan} />
            <Input label="From (empty for now)" name="from" type="date" />
          </div>
        );
      }}
    </Loaded>
  );
}

export function ChangePlan({
  customer: { subject, running },
}: {
  readonly customer: CustomerSummary;
}): ReactNode {
  function propose(field: ReadField): Proposal<Preview> {
    const path = { subject };
    const changes = { plan: field('plan') ?? '', from: field('from') };
    return {
      title: `Put ${subject} on ${changes.plan} from ${changes.from ?? 'now'}`,
      preview: (signal) => call('POST /v1/customers/{subject}/preview', { path, body: { changes } }, signal),
      children: (preview) => <PreviewAmounts preview={preview} />,
      verb: () => `Change to ${changes.plan}`,
      isDangerous: () => false,
      change: () => call('PATCH /v1/customers/{subject}', { path, body: changes }),
    };
  }
  return (
    <PreviewedForm title="Change the plan" labels={LABELS} propose={propose}>
      <Fields current={running?.plan} />
      <p className="note">
        A date is the customer's own midnight. The change splits that period, and replaces any later change of
        plan. A date in a closed period corrects it.
      </p>
    </PreviewedForm>
  );
}
