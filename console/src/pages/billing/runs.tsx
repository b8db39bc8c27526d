import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { BillingDay, BillingStatus, RunInfo } from '../../../../src/index.js';
import { LIVE_MS, useAnswer } from '../../api/hooks.js';
import { call } from '../../api/request.js';
import { Chart } from '../../ui/chart.js';
import { Confirm } from '../../ui/dialog.js';
import { count, DAY_S, dateTime, duration } from '../../ui/format.js';
import { Badge, Card, Figure } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { fillSteps, listSteps } from '../../ui/steps.js';
import { type Column, numberColumn, Table } from '../../ui/table.js';

const WARNING_DAYS = 14;
const HOUR_MS = 3_600_000;
const TRIGGERS = { schedule: 'the schedule', retry: 'a retry', command: 'hand' };

export function MarginFigure({ status }: { readonly status: BillingStatus | undefined }): ReactNode {
  const label = 'Billing margin';
  if (status === undefined) return <Figure label={label} value={undefined} />;
  const bad = (value: string, note: string): ReactNode => (
    <Figure label={label} value={value} tone="bad" note={<Link href="/billing?tab=attention">{note}</Link>} />
  );
  const { pausedBecause, runs, days, daysToDeadline } = status;
  const { marginMs = null, endedAt } = days.find((day) => day.marginMs !== null) ?? {};
  const overdue = marginMs !== null && endedAt === null ? `${duration(-marginMs)} overdue` : undefined;
  if (pausedBecause !== null) return bad('Paused', 'until an admin resumes it');
  if (runs[0]?.failures.length) return bad('Failing', overdue ? `and ${overdue}` : 'see what to mend');
  if (overdue !== undefined) return bad(overdue, "today's run is not done");
  if (marginMs === null) return <Figure label={label} value="–" note="no run has had a deadline yet" />;
  if (marginMs < 0)
    return (
      <Figure label={label} value={`${duration(-marginMs)} late`} tone="bad" note="at the last daily run" />
    );
  const isNear = daysToDeadline !== null && daysToDeadline <= WARNING_DAYS;
  return (
    <Figure
      label={label}
      value={duration(marginMs)}
      tone={isNear ? 'warn' : undefined}
      note={isNear ? `gone in ${count(daysToDeadline, 'day')}` : 'before its deadline'}
    />
  );
}

function describeOutcome({ failures, startedAt }: RunInfo, days: readonly BillingDay[]): ReactNode {
  if (failures.length > 0) {
    const causes = failures.map(({ meter, message }) => (meter === null ? message : `${meter}: ${message}`));
    return (
      <>
        <Badge tone="bad">failed</Badge> {causes.join(' ')}
      </>
    );
  }
  // Only the run that did its day's work has a margin.
  const marginMs = days.find((day) => day.startedAt === startedAt)?.marginMs ?? null;
  if (marginMs === null) return <Badge>done</Badge>;
  return marginMs < 0 ? (
    <Badge tone="bad">{duration(-marginMs)} late</Badge>
  ) : (
    <Badge tone="good">{duration(marginMs)} early</Badge>
  );
}

const listColumns = (days: readonly BillingDay[]): Column<RunInfo>[] => [
  { title: 'Started', cell: ({ startedAt }) => dateTime(startedAt) },
  { title: 'Outcome', wraps: true, cell: (run) => describeOutcome(run, days) },
  { title: 'By', cell: ({ trigger }) => TRIGGERS[trigger] },
  numberColumn('Took', (run) => run.durationMs, duration),
  numberColumn('Meters', (run) => run.meters, count),
  numberColumn('Rollup rows', (run) => run.rollupRows, count),
  numberColumn('Statements', (run) => run.statements, count),
];

function clockText(hours: number): string {
  const minutes = Math.round(60 * hours);
  return [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':');
}

/** A day on which no run succeeded is a gap. */
function Charts({ days }: Pick<BillingStatus, 'days'>): ReactNode {
  if (days.length === 0) return null;
  const startOf = ({ date }: BillingDay): number => Date.parse(date) / 1000;
  const x = listSteps(startOf(days.at(-1) as BillingDay), startOf(days[0] as BillingDay), DAY_S);
  const valuesOf = (of: (day: BillingDay) => number | null) => fillSteps(x, days, startOf, of, null);
  const hoursOf = (field: 'endedAt' | 'deadlineAt') =>
    valuesOf((day) =>
      day[field] === null ? null : (Date.parse(day[field]) - Date.parse(day.date)) / HOUR_MS,
    );
  return (
    <div className="grid">
      <Card title="Against the deadline" note="When each day's work was done, in UTC">
        <Chart
          label="The end of each run and its deadline"
          format={clockText}
          step={DAY_S}
          x={x}
          series={[
            { label: 'Ended', kind: 'bars', values: hoursOf('endedAt') },
            { label: 'Deadline', kind: 'dashed', color: 'var(--bad)', values: hoursOf('deadlineAt') },
          ]}
        />
      </Card>
      <Card title="Duration" note="Of the run that did it">
        <Chart
          label="The duration of each run"
          height={232}
          format={duration}
          step={DAY_S}
          x={x}
          series={[{ label: 'Took', kind: 'bars', values: valuesOf((day) => day.durationMs) }]}
        />
      </Card>
    </div>
  );
}

async function runJob(): Promise<void> {
  const { failures } = await call('POST /v1/billing/run', {});
  if (failures.length > 0)
    throw new Error(
      `It ran, with ${count(failures.length, 'failure')}. "Needs attention" says what to mend.`,
    );
}

export function RunJob(): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Run the job
      </button>
      {isOpen && (
        <Confirm
          title="Run the billing job now"
          verb="Run it"
          isDangerous={false}
          change={runJob}
          onClose={() => setOpen(false)}
        >
          <p>
            It rolls up new usage and closes the periods that are due. A closed statement never changes, and
            goes to your webhooks and to Stripe.
          </p>
        </Confirm>
      )}
    </>
  );
}

function Outlook({ status }: { readonly status: BillingStatus }): ReactNode {
  const { nextRunAt, deadline, daysToDeadline: days, pausedBecause } = status;
  const isSteady = days === null || days > 365;
  return (
    <dl className="figures">
      <MarginFigure status={status} />
      <Figure
        label="Next run"
        value={pausedBecause === null ? dateTime(nextRunAt).slice(11) : '–'}
        note={pausedBecause === null ? `UTC, on ${nextRunAt.slice(0, 10)}` : 'none while it is paused'}
      />
      <Figure label="Deadline" value={deadline} note="after midnight UTC" />
      <Figure
        label="Trend"
        value={isSteady ? 'Steady' : count(days, 'day')}
        note={isSteady ? 'no miss in sight' : 'until it misses the deadline'}
      />
    </dl>
  );
}

export function Runs(): ReactNode {
  return (
    <Loaded of={useAnswer('GET /v1/billing', {}, LIVE_MS)} what="the job's runs" height={420}>
      {(status) => (
        <>
          <Outlook status={status} />
          <Charts days={status.days.filter(({ deadlineAt }) => deadlineAt !== null)} />
          <Card title="Runs" note="The last 100, with times in UTC" actions={<RunJob />}>
            <Table
              label="Runs"
              rows={status.runs}
              columns={listColumns(status.days)}
              empty={<Empty title="It has not run yet">It runs daily once there is a meter or a plan.</Empty>}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}
