import { type ReactNode, useState } from 'react';
import type { NamespaceChanges, NamespaceInfo, SweepResult } from '../../../../src/index.js';
import { useAction } from '../../api/hooks.js';
import { call } from '../../api/request.js';
import { Form, Input } from '../../ui/controls.js';
import { Confirm } from '../../ui/dialog.js';
import { bytes, count } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Problem } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';

const REASONS = {
  retention: 'Deleted: too old',
  budget: 'Deleted: over its share',
  held: 'Kept: on hold',
  unbilled: 'Kept until it is billed',
};

function Preview({
  sweep: { deletions, spared, rows, bytes: size },
}: {
  readonly sweep: SweepResult;
}): ReactNode {
  return (
    <>
      <p>
        {deletions.length === 0
          ? 'The next sweep would delete nothing.'
          : `The next sweep would delete ${count(rows, 'row')} (${bytes(size)}) for good.`}
      </p>
      <Table
        label="Days"
        rows={[...deletions, ...spared]}
        empty={null}
        columns={[
          { title: 'Namespace', cell: ({ namespace }) => <Clipped text={namespace} /> },
          { title: 'Days', cell: ({ from, to }) => (from === to ? from : `${from} to ${to}`) },
          { title: 'Rows', isNumber: true, cell: (days) => count(days.rows) },
          { title: 'Outcome', cell: ({ reason }) => REASONS[reason] },
        ]}
      />
    </>
  );
}

/** A change can be saved only after its preview has been shown. */
export function Retention({
  info: { name, retention, minRetention, weight },
}: {
  readonly info: NamespaceInfo;
}): ReactNode {
  const previewing = useAction();
  const [proposal, setProposal] = useState<{
    readonly changes: NamespaceChanges;
    readonly sweep: SweepResult;
  }>();
  async function preview(field: (name: string) => string | undefined): Promise<void> {
    const durationIn = (key: string): string | null => field(key)?.trim() || null;
    const changes = {
      retention: durationIn('retention'),
      minRetention: durationIn('minRetention'),
      weight: Number(field('weight') ?? 1),
    };
    setProposal({
      changes,
      sweep: await call('POST /v1/admin/sweep', {
        query: { dryRun: true },
        body: { namespaces: { [name]: changes } },
      }),
    });
  }
  return (
    <Card
      title="Retention"
      note="Durations read like 31d, 12w, 7y or forever. The minimum and the weight matter only under a disk budget."
    >
      <Form
        key={`${retention} ${minRetention} ${weight}`}
        onSubmit={(field) => previewing.run(() => preview(field))}
      >
        <Input
          label="Keep for"
          name="retention"
          defaultValue={retention ?? ''}
          placeholder="the store's default"
        />
        <Input
          label="Keep at least"
          name="minRetention"
          defaultValue={minRetention ?? ''}
          placeholder="no minimum"
        />
        <Input label="Weight" name="weight" type="number" step="any" defaultValue={weight} />
        <button type="submit" className="primary">
          {previewing.isBusy ? 'Looking…' : 'Preview the change'}
        </button>
      </Form>
      <Problem error={previewing.error} />
      {proposal && (
        <Confirm
          title={`Change the retention of ${name}`}
          verb={proposal.sweep.rows > 0 ? 'Save and delete' : 'Save'}
          isDangerous={proposal.sweep.rows > 0}
          change={() =>
            call('PATCH /v1/namespaces/{namespace}', { path: { namespace: name }, body: proposal.changes })
          }
          onClose={() => setProposal(undefined)}
        >
          <Preview sweep={proposal.sweep} />
        </Confirm>
      )}
    </Card>
  );
}
