import type { ReactNode } from 'react';
import { titleOf } from '../../../../src/features/billing/statements/line-workings.js';
import { LIVE_MS, useAnswer, useCaller } from '../../api/hooks.js';
import { dateTime } from '../../ui/format.js';
import { Card, Page } from '../../ui/layout.js';
import { Loaded, Problem } from '../../ui/states.js';
import { Reprice } from './customer/reprice.js';
import { Delivery } from './delivery.js';
import { CustomerLink } from './links.js';
import { StatementCard } from './statement-card.js';
import { describePeriod } from './wording.js';

function Deliveries({ number, customer }: { readonly number: number; readonly customer: string }): ReactNode {
  const found = useAnswer('GET /v1/billing/statements', { query: { number, customer } }, LIVE_MS);
  return (
    <Card title="Delivery">
      <Loaded of={found} what="its deliveries" height={24}>
        {({ statements: [summary] }) =>
          summary && (
            <>
              <div className="row">
                <Delivery of={summary} />
                {summary.invoice?.url?.startsWith('https://') && (
                  <a href={summary.invoice.url} target="_blank" rel="noreferrer">
                    Open it at Stripe
                  </a>
                )}
              </div>
              {summary.pending.map(({ target, error }) => (
                <Problem
                  key={target}
                  title={`${target} has refused it, and will be tried again`}
                  error={error ?? undefined}
                />
              ))}
            </>
          )
        }
      </Loaded>
    </Card>
  );
}

export function StatementPage({ number }: { readonly number: number }): ReactNode {
  const { admin } = useCaller();
  const found = useAnswer('GET /v1/statements/{number}', { path: { number } });
  const { data } = found;
  return (
    <Page
      title={data ? titleOf(data) : `Statement ${number}`}
      note={
        data && (
          <>
            For <CustomerLink subject={data.customer} name={data.customerName} />, closed at{' '}
            {dateTime(data.closedAt ?? 0)} UTC
          </>
        )
      }
      actions={admin && data && <Reprice number={number} />}
    >
      <Loaded of={found} what="the statement" height={320}>
        {(statement) => (
          <>
            <StatementCard title={describePeriod(statement)} statement={statement} />
            {(admin || statement.invoice) && <Deliveries number={number} customer={statement.customer} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}
