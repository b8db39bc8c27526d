import { type ReactNode, useState } from 'react';
import type { AssumedChange, NamespaceInfo } from '../../../../src/index.js';
import { useCaller } from '../../api/hooks.js';
import { call } from '../../api/request.js';
import { Form, Input, type ReadField } from '../../ui/controls.js';
import { readDuration } from '../../ui/fields.js';
import { count } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty } from '../../ui/states.js';
import { Table } from '../../ui/table.js';
import { ConfirmDeletions } from './confirm-deletions.js';

const LABELS = { retention: 'Keep for', minRetention: 'Keep at least', weight: 'Weight' };
const UNSET = { retention: "the store's default", minRetention: 'no minimum', weight: '1' };

type Setting = keyof typeof LABELS;
type Changes = Pick<AssumedChange, Setting>;

/** Only what was changed in the form, so that saving cannot undo what someone else has set meanwhile. */
function readChanges(field: ReadField, info: NamespaceInfo, settings: readonly Setting[]): Changes {
  const typed = {
    retention: readDuration(field('retention')) ?? null,
    minRetention: readDuration(field('minRetention')) ?? null,
    weight: Number(field('weight') ?? 1),
  };
  return Object.fromEntries(
    settings.filter((key) => typed[key] !== info[key]).map((key) => [key, typed[key]]),
  );
}

function Retention({ info }: { readonly info: NamespaceInfo }): ReactNode {
  const { name, retention, minRetention, weight } = info;
  const { admin } = useCaller();
  const [changes, setChanges] = useState<Changes>();
  const settings: Setting[] = admin ? ['retention', 'minRetention', 'weight'] : ['retention'];
  const input = (key: Setting): ReactNode => (
    <Input
      label={LABELS[key]}
      name={key}
      defaultValue={info[key] ?? ''}
      placeholder={UNSET[key]}
      disabled={!settings.includes(key)}
      {...(key === 'weight' && { type: 'number', step: 'any' })}
    />
  );
  const changed = settings.filter((key) => changes?.[key] !== undefined);
  return (
    <Card
      title="Retention"
      note={`Durations read like 31d, 12w, 7y or forever. The minimum and the weight matter only under a disk budget${admin ? '' : ', and an admin sets them'}.`}
    >
      <Form
        key={`${retention} ${minRetention} ${weight}`}
        onSubmit={(field) => setChanges(readChanges(field, info, settings))}
      >
        {input('retention')}
        {input('minRetention')}
        {input('weight')}
        <button type="submit" className="primary">
          Preview the change
        </button>
      </Form>
      {changes && (
        <ConfirmDeletions
          title={`Change the retention of ${name}`}
          verb="Save"
          namespace={name}
          assumed={changes}
          labels={LABELS}
          change={() =>
            call('PATCH /v1/namespaces/{namespace}', { path: { namespace: name }, body: changes })
          }
          onClose={() => setChanges(undefined)}
        >
          <ul>
            {changed.length === 0 && <li>Every setting stays as it is.</li>}
            {changed.map((key) => (
              <li key={key}>
                {LABELS[key]}: <b>{changes[key] ?? UNSET[key]}</b>
              </li>
            ))}
          </ul>
        </ConfirmDeletions>
      )}
    </Card>
  );
}

export function Settings({ info }: { readonly info: NamespaceInfo }): ReactNode {
  return (
    <>
      <Retention info={info} />
      <Card
        title="Limits"
        note={
          <>
            They hold for all of its writers and readers together. An admin sets them with{' '}
            <code>tallyhouse namespace set</code>.
          </>
        }
      >
        <Table<[string, number]>
          label="Limits"
          rows={Object.entries(info.limits)}
          empty={<Empty title="It has no limits of its own" />}
          columns={[
            { title: 'Limit', cell: ([limit]) => <code>{limit}</code> },
            { title: 'Value', isNumber: true, cell: ([, value]) => count(value) },
          ]}
        />
      </Card>
    </>
  );
}
