import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { CustomerSummary, Statement } from '../../../../../src/index.js';
import { LIVE_MS, useAnswer, useCaller } from '../../../api/hooks.js';
import { Figure, Page } from '../../../ui/layout.js';
import { Loaded, Notice } from '../../../ui/states.js';
import { Failures } from '../failures.js';
import { CustomerLink } from '../links.js';
import { StatementCard } from '../statement-card.js';
import { Statements } from '../statements.js';
import { describePeriod, money } from '../wording.js';
import { ChangePlan } from './change-plan.js';
import { Credit } from './credit.js';
import { GrantCredit } from './grant-credit.js';
import { OwnUsage } from './own-usage.js';
import { Terms } from './terms.js';
import { VoidUsage } from './void-usage.js';

function Balance({ subject }: { readonly subject: string }): ReactNode {
  return (
    <Loaded
      of={useAnswer('GET /v1/customers/{subject}/balance', { path: { subject } }, LIVE_MS)}
      what="the balance"
      height={100}
    >
      {({ currency, spent, credit, limit, remaining, allowed }) => (
        <dl className="figures">
          <Figure label="Spent" value={money(spent, currency)} note="in the running period, before credit" />
          <Figure label="Credit" value={money(credit, currency)} note="left once its drafts are paid" />
          <Figure
            label="Limit"
            value={limit === null ? 'None' : money(limit, currency)}
            note="on a period's spend"
          />
          <Figure
            label="May still spend"
            value={remaining === null ? 'Any amount' : money(remaining, currency)}
            tone={allowed ? undefined : 'bad'}
            note={allowed ? 'more usage is allowed' : 'more usage is not allowed'}
          />
        </dl>
      )}
    </Loaded>
  );
}

function Draft({ draft }: { readonly draft: Statement }): ReactNode {
  const advice = useCaller().admin ? ' Add the price to the plan, and the next run closes it.' : '';
  const isHeld = draft.status === 'held';
  return (
    <StatementCard title={`${isHeld ? 'Held' : 'Draft'}: ${describePeriod(draft)}`} statement={draft}>
      {isHeld && <Notice>Some of its usage has no price, so it cannot close.{advice}</Notice>}
    </StatementCard>
  );
}

function describeStanding({ subject, name, isListed, billedTo, running }: CustomerSummary): ReactNode {
  const standing = running
    ? `on ${isListed ? '' : 'the default plan, '}${running.plan}, in ${running.timeZone}`
    : 'not billed now';
  return (
    <>
      {name === null ? 'This subject' : subject} is{' '}
      {billedTo === null ? (
        standing
      ) : (
        <>
          billed to <CustomerLink subject={billedTo} name={null} />
        </>
      )}
    </>
  );
}

/** An admin's page for one customer, and all that the customer's own token sees. */
export function Customer({ subject }: { readonly subject: string }): ReactNode {
  const { admin, read } = useCaller();
  const query = { customer: subject };
  const found = useAnswer('GET /v1/billing/customers', { query });
  const open = useAnswer('GET /v1/billing/drafts', { query }, 3 * LIVE_MS);
  const customer = found.data?.customers[0];
  const changes = customer && (
    <>
      <ChangePlan customer={customer} />
      {customer.isListed && <GrantCredit customer={customer} />}
      <VoidUsage customer={customer} />
    </>
  );
  return (
    <Page
      title={customer?.name ?? subject}
      note={customer && describeStanding(customer)}
      actions={
        admin ? changes : read.length > 0 && <Link href="/billing?tab=usage">Usage of all meters</Link>
      }
    >
      <Loaded of={found} what="the customer" height={320}>
        {() => (
          <>
            {customer?.running && !open.data?.failures.length && <Balance subject={subject} />}
            <OwnUsage subject={subject} drafts={open.data?.drafts ?? []} />
            <Loaded of={open} what="the drafts" height={200}>
              {({ drafts, failures }) => (
                <>
                  <Failures of={failures} lacks="draft or balance" />
                  {drafts.map((draft) => (
                    <Draft key={`${draft.periodStart} ${draft.currency}`} draft={draft} />
                  ))}
                </>
              )}
            </Loaded>
            <Statements customer={subject} />
            {admin && customer?.isListed && (
              <>
                <Terms subject={subject} />
                <Credit subject={subject} timeZone={customer.running?.timeZone ?? 'UTC'} />
              </>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
