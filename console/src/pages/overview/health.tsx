import { CircleCheck, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { LIVE_MS, useAnswer } from '../../api/hooks.js';
import { count, dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Loaded } from '../../ui/states.js';

const ALERTS_SHOWN = 5;
/** The doctor's findings are refreshed seldom, since it reads a week of history. */
const DOCTOR_MS = 300_000;

interface Item {
  readonly key: string;
  readonly text: string;
  readonly note: string;
}

function Findings({
  items,
  allIsWell,
}: {
  readonly items: readonly Item[];
  readonly allIsWell: string;
}): ReactNode {
  return (
    <ul className="findings">
      {items.length === 0 && (
        <li>
          <CircleCheck className="good" aria-hidden />
          {allIsWell}
        </li>
      )}
      {items.map(({ key, text, note }) => (
        <li key={key}>
          <TriangleAlert className="warn" aria-hidden />
          <div>
            {text}
            <p className="note">{note}</p>
          </div>
        </li>
      ))}
    </ul>
  );
}

export function Health(): ReactNode {
  const doctor = useAnswer('GET /v1/doctor', {}, DOCTOR_MS);
  const alerts = useAnswer('GET /v1/firing', {}, LIVE_MS);
  const open = alerts.data?.firing.length ?? 0;
  return (
    <div className="grid">
      <Card title="The doctor's findings">
        <Loaded of={doctor} what="the findings" height={40}>
          {({ findings }) => (
            <Findings
              allIsWell="Nothing is wrong."
              items={findings.map(({ summary, advice }) => ({ key: summary, text: summary, note: advice }))}
            />
          )}
        </Loaded>
      </Card>
      <Card
        title="Open alerts"
        actions={
          <Link href="/billing?tab=alerts">{open > ALERTS_SHOWN ? `All ${count(open)}` : 'History'}</Link>
        }
      >
        <Loaded of={alerts} what="the alerts" height={40}>
          {({ firing }) => (
            <Findings
              allIsWell="No alert is open."
              items={firing.slice(0, ALERTS_SHOWN).map(({ alert, key, summary, firedAt }) => ({
                key: `${alert} ${key}`,
                text: summary,
                note: `${alert}, since ${dateTime(firedAt)}`,
              }))}
            />
          )}
        </Loaded>
      </Card>
    </div>
  );
}
