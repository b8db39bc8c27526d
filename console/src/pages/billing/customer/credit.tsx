import type { ReactNode } from 'react';
import type { GrantInfo } from '../../../../../src/index.js';
import { useAnswer } from '../../../api/hooks.js';
import { decimal } from '../../../ui/format.js';
import { Card } from '../../../ui/layout.js';
import { Loaded } from '../../../ui/states.js';
import { Clipped, type Column, Table } from '../../../ui/table.js';
import { localTime, money } from '../wording.js';

const listColumns = (timeZone: string): Column<GrantInfo>[] => [
  { title: 'Grant', cell: ({ id }) => <Clipped text={id} /> },
  { title: 'Amount', isNumber: true, cell: ({ amount, currency }) => money(amount, currency) },
  { title: 'Used', isNumber: true, cell: ({ used }) => decimal(used) },
  { title: 'Expired', isNumber: true, cell: ({ expired }) => decimal(expired) },
  { title: 'Remaining', isNumber: true, cell: ({ remaining }) => decimal(remaining) },
  { title: 'Fee', isNumber: true, cell: ({ fee }) => fee && decimal(fee) },
  { title: 'From', cell: ({ from }) => localTime(from, timeZone) },
  { title: 'Until', cell: ({ until }) => (until === null ? 'for ever' : localTime(until, timeZone)) },
];

export function Credit({ subject, timeZone }: Readonly<Record<'subject' | 'timeZone', string>>): ReactNode {
  return (
    <Card
      title="Grants"
      note={`In the order of their use, as the closed statements have left them. Times are in ${timeZone}.`}
    >
      <Loaded
        of={useAnswer('GET /v1/customers/{subject}/grants', { path: { subject } })}
        what="the grants"
        height={40}
      >
        {({ grants }) => (
          <Table
            label="Grants"
            rows={grants}
            columns={listColumns(timeZone)}
            empty={<p>It has no grant.</p>}
          />
        )}
      </Loaded>
    </Card>
  );
}
