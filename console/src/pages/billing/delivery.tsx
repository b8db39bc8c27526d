import type { ReactNode } from 'react';
import type { StatementSummary } from '../../../../src/index.js';
import { useCaller } from '../../api/hooks.js';
import { Badge, type Tone } from '../../ui/layout.js';

type InvoiceStatus = NonNullable<StatementSummary['invoice']>['status'];

const TONES: Partial<Record<InvoiceStatus, Tone>> = {
  paid: 'good',
  refused: 'bad',
  uncollectible: 'bad',
  backlog: 'warn',
  waiting: 'warn',
};

/** What has become of a statement at Stripe, and which webhooks have yet to take it. */
export function Delivery({ of: { invoice, pending } }: { readonly of: StatementSummary }): ReactNode {
  const { admin } = useCaller();
  const others = pending.filter(({ target }) => target !== 'stripe' || invoice === undefined);
  return (
    <span className="badges">
      {invoice && <Badge tone={TONES[invoice.status]}>Stripe: {invoice.status}</Badge>}
      {others.map(({ target, error }) => (
        <Badge key={target} tone={error === null ? 'warn' : 'bad'}>
          {target === 'stripe' ? 'Stripe' : target.replace('webhook:', '')}:{' '}
          {error === null ? 'not sent yet' : 'refused'}
        </Badge>
      ))}
      {invoice === undefined && others.length === 0 && (
        <span className="note">{admin ? 'nothing waits' : '–'}</span>
      )}
    </span>
  );
}
