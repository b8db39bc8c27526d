import { type ReactNode, useState } from 'react';
import type { CustomerSummary, Preview } from '../../../../../src/index.js';
import { useAnswer } from '../../../api/hooks.js';
import { call } from '../../../api/request.js';
import { Input, named, Select } from '../../../ui/controls.js';
import { Problem } from '../../../ui/states.js';
import { PreviewAmounts } from './preview-amounts.js';
import { PreviewedForm, type Proposal } from './previewed-form.js';

export function ChangePlan({
  customer: { subject, running },
}: {
  readonly customer: CustomerSummary;
}): ReactNode {
  const { data, error } = useAnswer('GET /v1/plans', {});
  const names = data?.plans.map(({ name }) => name) ?? [];
  const [chosen, setChosen] = useState<string>();
  const plan = chosen ?? running?.plan ?? names[0] ?? '';
  function propose(field: (name: string) => string | undefined): Proposal<Preview> {
    const path = { subject };
    const changes = { plan, from: field('from') };
    return {
      title: `Put ${subject} on ${plan} from ${changes.from ?? 'now'}`,
      preview: (signal) => call('POST /v1/customers/{subject}/preview', { path, body: { changes } }, signal),
      children: (preview) => <PreviewAmounts preview={preview} />,
      verb: () => `Change to ${plan}`,
      isDangerous: () => false,
      change: () => call('PATCH /v1/customers/{subject}', { path, body: changes }),
    };
  }
  return (
    <PreviewedForm title="Change the plan" propose={propose}>
      <Problem title="Cannot load the plans" error={error} />
      <div className="row">
        <Select label="Plan" value={plan} choices={named(names)} onChange={setChosen} />
        <Input label="From (empty for now)" name="from" type="date" />
      </div>
      <p className="note">
        A date is the customer's own midnight. The change splits that period, and replaces any later change of
        plan. A date in a closed period corrects it.
      </p>
    </PreviewedForm>
  );
}
