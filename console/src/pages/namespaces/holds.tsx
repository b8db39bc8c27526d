import { type ReactNode, useState } from 'react';
import type { NamespaceInfo } from '../../../../src/index.js';
import { useChange } from '../../api/hooks.js';
import { send } from '../../api/request.js';
import { Form, Input, type ReadField } from '../../ui/controls.js';
import { withLabels } from '../../ui/fields.js';
import { dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Problem } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';
import { ConfirmDeletions } from './confirm-deletions.js';

const LABELS = { reason: 'Reason', from: 'First day', to: 'Last day' };

export function Holds({
  info: { name: namespace, holds = [] },
}: {
  readonly info: NamespaceInfo;
}): ReactNode {
  const placing = useChange();
  const [lifted, setLifted] = useState<string>();
  async function place(field: ReadField, form: HTMLFormElement): Promise<void> {
    const name = field('name')?.trim() ?? '';
    await send('PUT /v1/namespaces/{namespace}/holds/{name}', {
      path: { namespace, name },
      // Replacing a hold of the same name could free its rows without warning.
      query: { onlyNew: true },
      body: { reason: field('reason'), from: field('from'), to: field('to') },
    });
    form.reset();
  }
  return (
    <Card title="Legal holds" note="Nothing deletes a held row: no retention, disk budget or erasure.">
      <Table
        label="Holds"
        rows={holds}
        empty={<Empty title="There is no hold" />}
        columns={[
          { title: 'Name', cell: ({ name }) => <Clipped text={name} /> },
          { title: 'Reason', cell: ({ reason }) => <Clipped text={reason} /> },
          {
            title: 'Days',
            cell: ({ from, to }) =>
              [from && `from ${from}`, to && `to ${to}`].filter(Boolean).join(' ') || 'all',
          },
          { title: 'Placed', cell: ({ placedAt }) => dateTime(placedAt) },
          {
            title: 'Action',
            cell: ({ name }) => (
              <button
                type="button"
                className="link"
                aria-label={`Lift the hold ${name}`}
                onClick={() => setLifted(name)}
              >
                Lift
              </button>
            ),
          },
        ]}
      />
      <Form onSubmit={(field, form) => placing.run(() => place(field, form))}>
        <Input
          label="Name"
          name="name"
          required
          pattern="[A-Za-z0-9][\w.\-]*"
          title="Letters, digits, _ . and -"
          placeholder="case-1042"
        />
        <Input label="Reason" name="reason" />
        <Input label="First day" name="from" type="date" />
        <Input label="Last day" name="to" type="date" />
        <button type="submit" className="primary">
          Place the hold
        </button>
      </Form>
      <Problem title="The hold was not placed" error={withLabels(placing.error, LABELS)} />
      {lifted !== undefined && (
        <ConfirmDeletions
          title={`Lift the hold ${lifted}`}
          verb="Lift"
          namespace={namespace}
          assumed={{ liftHold: lifted }}
          change={() =>
            send('DELETE /v1/namespaces/{namespace}/holds/{name}', { path: { namespace, name: lifted } })
          }
          onClose={() => setLifted(undefined)}
        >
          <p>
            Its days will then be treated like any others: a retention, the disk budget or an erasure may
            delete them.
          </p>
        </ConfirmDeletions>
      )}
    </Card>
  );
}
