import type { ReactNode } from 'react';
import type { CustomerInfo } from '../../../../../src/index.js';
import { useAnswer } from '../../../api/hooks.js';
import { Badge, Card } from '../../../ui/layout.js';
import { Loaded } from '../../../ui/states.js';
import { Table } from '../../../ui/table.js';
import { PlanLink } from '../links.js';
import { localTime } from '../wording.js';

type Span = CustomerInfo['history'][number] & { readonly isPlanned?: boolean };

function listFacts({
  timeZone,
  anchor,
  end,
  subjects,
  prepaid,
  externalId,
  collection,
}: CustomerInfo): string[] {
  const facts = [
    `Times are in ${timeZone}.`,
    anchor === null
      ? 'Its periods are calendar months.'
      : `Its periods start on day ${Number(anchor.slice(8, 10))} of each month.`,
    end !== null && `It is billed until ${localTime(end, timeZone)}.`,
    prepaid && 'It is prepaid.',
    subjects.length > 0 && `It also pays for ${subjects.join(', ')}.`,
    externalId !== null &&
      `At Stripe it is ${externalId}${collection === null ? '' : `, with the collection "${collection}"`}.`,
  ];
  return facts.filter((fact) => fact !== false);
}

export function Terms({ subject }: { readonly subject: string }): ReactNode {
  const found = useAnswer('GET /v1/customers/{subject}', { path: { subject } });
  return (
    <Card title="Terms" note={found.data && listFacts(found.data).join(' ')}>
      <Loaded of={found} what="the terms">
        {({ history, planned, timeZone }) => (
          <Table<Span>
            label="Terms"
            rows={[...history, ...planned.map((span) => ({ ...span, isPlanned: true }))].reverse()}
            columns={[
              {
                title: 'From',
                cell: ({ from, isPlanned }) => (
                  <>
                    {localTime(from, timeZone)} {isPlanned && <Badge>planned</Badge>}
                  </>
                ),
              },
              { title: 'Plan', cell: ({ plan }) => <PlanLink name={plan} /> },
              { title: 'Version', cell: ({ planVersion }) => planVersion ?? 'as the plan changes' },
              {
                title: 'Discount',
                isNumber: true,
                cell: ({ discountPercent }) => discountPercent && `${discountPercent}%`,
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
