import type { ReactNode } from 'react';
import type { CustomerSummary, Preview } from '../../../../../src/index.js';
import { call } from '../../../api/request.js';
import { Input, type ReadField } from '../../../ui/controls.js';
import { PreviewAmounts } from './preview-amounts.js';
import { PreviewedForm, type Proposal } from './previewed-form.js';

const LABELS = { id: 'Name', amount: 'Amount', fee: 'Fee', from: 'From', until: 'Until' };

export function GrantCredit({ customer: { subject } }: { readonly customer: CustomerSummary }): ReactNode {
  function propose(field: ReadField): Proposal<Preview> {
    const id = field('id')?.trim() ?? '';
    const amount = field('amount')?.trim() ?? '';
    const grant = { amount, fee: field('fee')?.trim(), from: field('from'), until: field('until') };
    return {
      title: `Grant ${subject} ${amount} of credit, as ${id}`,
      preview: (signal) =>
        call(
          'POST /v1/customers/{subject}/preview',
          { path: { subject }, body: { grants: { [id]: grant } } },
          signal,
        ),
      children: (preview) => <PreviewAmounts preview={preview} />,
      verb: () => `Grant ${amount}`,
      isDangerous: () => false,
      change: () => call('PUT /v1/customers/{subject}/grants/{id}', { path: { subject, id }, body: grant }),
    };
  }
  return (
    <PreviewedForm title="Grant credit" labels={LABELS} propose={propose}>
      <div className="row">
        <Input label="Name" name="id" placeholder="payment-4711" required />
        <Input label="Amount" name="amount" inputMode="decimal" required />
        <Input label="Fee (optional)" name="fee" inputMode="decimal" />
      </div>
      <div className="row">
        <Input label="From (empty for now)" name="from" type="date" />
        <Input label="Until (empty for ever)" name="until" type="date" />
      </div>
      <p className="note">
        Amounts are in the currency of the customer's plan. The fee is what it pays for the credit. A name
        grants only once, so a payment's id is a safe one.
      </p>
    </PreviewedForm>
  );
}
