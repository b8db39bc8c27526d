import type { ReactNode } from 'react';
import type { AssumedChange, ChangePreview } from '../../../../src/index.js';
import { call } from '../../api/request.js';
import { ConfirmPreview } from '../../ui/dialog.js';
import { type Labels, withLabels } from '../../ui/fields.js';
import { bytes, count } from '../../ui/format.js';
import { Notice } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';

const OUTCOMES = {
  retention: 'Deleted: too old',
  budget: 'Deleted: over its share',
  unbilled: 'Deleted once it is billed',
  held: 'Kept: on hold',
};

function describeDays({ from, to }: ChangePreview['attached'][number]): string {
  if (from === null) return `all up to ${to}`;
  return from === to ? from : `${from} to ${to}`;
}

function Deletions({ preview, own }: { readonly preview: ChangePreview; readonly own: string }): ReactNode {
  const { deletions, held, attached, rows, unbilledRows, dueRows } = preview;
  return (
    <>
      <p>
        {rows === 0
          ? 'This change deletes no row that is stored here now.'
          : `This change deletes ${count(rows, 'row')} (${bytes(preview.bytes)}) for good.`}
        {unbilledRows > 0 &&
          ` Of those, ${count(unbilledRows)} go only after the next billing run has counted them.`}
        {deletions.some(({ namespace }) => namespace !== own) &&
          ' Some are of other namespaces, which would get less of the disk budget.'}
        {dueRows > 0 && ` With or without it, ${count(dueRows, 'other row')} of this namespace will go.`}
      </p>
      {attached.length > 0 && (
        <Notice>
          These days of its attached table expire too: {attached.map(describeDays).join(', ')}. Their rows are
          not counted here. They stay on the old server, but a longer retention does not bring them back.
        </Notice>
      )}
      <Table
        label="Days"
        rows={[...deletions, ...held]}
        empty={null}
        columns={[
          { title: 'Namespace', cell: ({ namespace }) => <Clipped text={namespace} /> },
          { title: 'Days', cell: describeDays },
          { title: 'Rows', isNumber: true, cell: (days) => count(days.rows) },
          { title: 'Outcome', cell: ({ reason }) => OUTCOMES[reason] },
        ]}
      />
    </>
  );
}

/** How many rows would go, and whose. Their bytes change with a mere merge, and their reason with a billing run. */
const outcomeOf = ({ deletions, attached, rows }: ChangePreview): string =>
  JSON.stringify([rows, attached, [...new Set(deletions.map(({ namespace }) => namespace))]]);

interface ConfirmDeletionsProps {
  readonly title: string;
  readonly verb: string;
  readonly namespace: string;
  /** What `change` does. */
  readonly assumed: AssumedChange;
  readonly labels?: Labels;
  readonly change: () => Promise<unknown>;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

/** Offers a change to a namespace under the server's list of the rows that it would delete. */
export function ConfirmDeletions(props: ConfirmDeletionsProps): ReactNode {
  const { title, verb, namespace, assumed, labels = {}, change, onClose, children } = props;
  const preview = (signal: AbortSignal): Promise<ChangePreview> =>
    call('POST /v1/namespaces/{namespace}/preview', { path: { namespace }, body: assumed }, signal).catch(
      (error: unknown) => Promise.reject(withLabels(error, labels)),
    );
  return (
    <ConfirmPreview
      title={title}
      preview={preview}
      verb={({ rows }) => (rows > 0 ? `${verb} and delete ${count(rows, 'row')}` : verb)}
      isDangerous={({ rows, attached }) => rows > 0 || attached.length > 0}
      isSame={(shown, now) => outcomeOf(shown) === outcomeOf(now)}
      change={change}
      onClose={onClose}
    >
      {(shown) => (
        <>
          {children}
          <Deletions preview={shown} own={namespace} />
        </>
      )}
    </ConfirmPreview>
  );
}
