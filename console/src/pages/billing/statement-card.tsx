import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { listWorkings } from '../../../../src/features/billing/statements/line-workings.js';
import { statementsCsv } from '../../../../src/features/billing/statements/statement-csv.js';
import type { Statement, StatementLine } from '../../../../src/index.js';
import { useAction } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { download } from '../../ui/download.js';
import { decimal } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Problem } from '../../ui/states.js';
import { type Column, Table } from '../../ui/table.js';
import { StatementLink } from './links.js';
import { describePeriod, fileNameOf, money } from './wording.js';

function describeLine(line: StatementLine): ReactNode {
  const { description, adjusts, eventsSql } = line;
  return (
    <div className="lines">
      <span>{description}</span>
      {[...listWorkings(line).entries()].map(([at, step]) => (
        <span key={at} className="note">
          {' '}
          {step}
        </span>
      ))}
      <span className="row note">
        {adjusts && <StatementLink number={adjusts.statement}> Statement {adjusts.statement}</StatementLink>}
        {eventsSql && <Link href={path`/query?sql=${eventsSql}`}> Events</Link>}
      </span>
    </div>
  );
}

const COLUMNS: readonly Column<StatementLine>[] = [
  { title: 'Line', wraps: true, cell: describeLine },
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
];

/** Each line with the steps from its quantity to its amount, in the words of the server's own formats. */
export function Lines({
  label,
  lines,
}: {
  readonly label: string;
  readonly lines: readonly StatementLine[];
}): ReactNode {
  return (
    <Table
      label={label}
      rows={lines}
      columns={COLUMNS}
      maxHeight="none"
      empty={<Empty title="It has no lines" />}
    />
  );
}

/** Loaded on demand, since it brings a library of time zones. */
async function printablePage(statement: Statement): Promise<string> {
  const { statementsHtml } = await import('../../../../src/features/billing/statements/statement-html.js');
  return statementsHtml([statement]);
}

function describeTerms({ terms, plan, planVersion }: Statement): string {
  const spans = (terms ?? [{ plan, planVersion, discountPercent: undefined }]).map(
    (span) =>
      `${span.plan} (version ${span.planVersion}${span.discountPercent ? `, ${span.discountPercent}% off` : ''})`,
  );
  return spans.join(', then ');
}

interface StatementCardProps {
  readonly title: string;
  readonly statement: Statement;
  readonly children?: ReactNode;
}

/** The files are made from the statement on the screen, since a draft may have grown by the time of a new request. */
export function StatementCard({ title, statement, children }: StatementCardProps): ReactNode {
  const saving = useAction();
  const name = fileNameOf(statement);
  const actions = (
    <>
      <button type="button" onClick={() => download(`${name}.csv`, statementsCsv([statement]))}>
        <Download aria-hidden />
        CSV
      </button>
      <button
        type="button"
        onClick={() => saving.run(async () => download(`${name}.html`, await printablePage(statement)))}
      >
        <Download aria-hidden />
        Printable page
      </button>
    </>
  );
  return (
    <Card title={title} note={`In ${statement.timeZone}, on ${describeTerms(statement)}`} actions={actions}>
      <Problem title="Cannot make the page" error={saving.error} />
      {children}
      <Lines label={`Lines of ${describePeriod(statement)}`} lines={statement.lines} />
      <p className="total">
        <span>Total</span>
        <b>{money(statement.total, statement.currency)}</b>
      </p>
    </Card>
  );
}
