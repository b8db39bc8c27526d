import type { ReactNode } from 'react';
import type { NamespaceInfo } from '../../../../src/index.js';
import { useChange } from '../../api/hooks.js';
import { send } from '../../api/request.js';
import { Form, Input } from '../../ui/controls.js';
import { ConfirmButton } from '../../ui/dialog.js';
import { dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Problem } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';

export function Holds({
  info: { name: namespace, holds = [] },
}: {
  readonly info: NamespaceInfo;
}): ReactNode {
  const placing = useChange();
  async function place(field: (name: string) => string | undefined, form: HTMLFormElement): Promise<void> {
    const name = field('name')?.trim() ?? '';
    // A hold of the same name would be replaced, which could free its rows without warning.
    if (holds.some((hold) => hold.name === name))
      throw new Error(`There is a hold "${name}" already. Choose another name.`);
    await send('PUT /v1/namespaces/{namespace}/holds/{name}', {
      path: { namespace, name },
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
              <ConfirmButton
                key={name}
                verb="Lift"
                title={`Lift the hold ${name}`}
                change={() =>
                  send('DELETE /v1/namespaces/{namespace}/holds/{name}', { path: { namespace, name } })
                }
              >
                <p>The next sweep deletes the rows that only this hold has kept.</p>
              </ConfirmButton>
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
      <Problem error={placing.error} />
    </Card>
  );
}
