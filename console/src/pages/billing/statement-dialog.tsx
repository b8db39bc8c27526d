import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Statement } from '../../../../src/index.js';
import { useAction } from '../../api/hooks.js';
import { path, send } from '../../api/request.js';
import { Dialog } from '../../ui/dialog.js';
import { download } from '../../ui/download.js';
import { dateIn, decimal } from '../../ui/format.js';
import { Empty, Problem } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';

export const periodOf = ({ periodStart, periodEnd, timeZone }: Statement): string =>
  `${dateIn(periodStart, timeZone)} to ${dateIn(Date.parse(periodEnd) - 1, timeZone)}`;

export const totalOf = ({ total, currency }: Statement): string => `${decimal(total)} ${currency}`;

const FORMATS = { csv: 'CSV', html: 'Printable page' };

function Downloads({
  statement: { number, customer, periodEnd },
}: {
  readonly statement: Statement;
}): ReactNode {
  const saving = useAction();
  // A period that has ended and awaits its close has no route of its own.
  if (number === null && Date.parse(periodEnd) <= Date.now()) return null;
  async function save(format: keyof typeof FORMATS): Promise<void> {
    const query = { format };
    const response = await (number === null
      ? send('GET /v1/customers/{subject}/draft', { path: { subject: customer }, query })
      : send('GET /v1/statements/{number}', { path: { number }, query }));
    download(`${number === null ? 'draft' : `statement-${number}`}.${format}`, await response.blob());
  }
  return (
    <>
      <Problem error={saving.error} />
      <div className="row end">
        {Object.entries(FORMATS).map(([format, label]) => (
          <button
            key={format}
            type="button"
            onClick={() => saving.run(() => save(format as keyof typeof FORMATS))}
          >
            <Download aria-hidden />
            {label}
          </button>
        ))}
      </div>
    </>
  );
}

export function StatementDialog({
  statement,
  onClose,
}: {
  readonly statement: Statement;
  readonly onClose: () => void;
}): ReactNode {
  const { number, customer, customerName, plan, planVersion, timeZone, lines } = statement;
  return (
    <Dialog
      title={`${number === null ? 'Draft' : `Statement ${number}`} for ${customerName ?? customer}`}
      onClose={onClose}
    >
      <p className="note">
        {periodOf(statement)} ({timeZone}), on version {planVersion} of {plan}
      </p>
      <Table
        label="Lines"
        rows={lines}
        empty={<Empty title="It has no lines" />}
        columns={[
          { title: 'Line', cell: ({ description }) => <Clipped text={description} /> },
          {
            title: 'Quantity',
            isNumber: true,
            cell: ({ quantity = '', sql }) =>
              sql ? (
                <Link href={path`/query?sql=${sql}`} title="Run the query that gives it">
                  {decimal(quantity)}
                </Link>
              ) : (
                decimal(quantity)
              ),
          },
          { title: 'Amount', isNumber: true, cell: ({ amount }) => decimal(amount) },
        ]}
      />
      <p className="total">
        <span>Total</span>
        <b>{totalOf(statement)}</b>
      </p>
      <Downloads statement={statement} />
    </Dialog>
  );
}
