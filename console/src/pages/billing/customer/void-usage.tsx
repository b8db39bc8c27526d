import { type ReactNode, useState } from 'react';
import { isPattern } from '../../../../../src/base/model/globs.js';
import type { CustomerEvents, CustomerSummary, MeterInfo, VoidResult } from '../../../../../src/index.js';
import { call } from '../../../api/request.js';
import { Input, named, type ReadField, Select } from '../../../ui/controls.js';
import { count } from '../../../ui/format.js';
import { Figure } from '../../../ui/layout.js';
import { byName } from '../../../ui/search.js';
import { WithMeters } from '../meters.js';
import { moneyChange } from '../wording.js';
import { PreviewedForm, type Proposal } from './previewed-form.js';

const LABELS = { namespace: 'Namespace', from: 'From', to: 'Before', where: 'Only where', reason: 'Reason' };

function describeChange({ change }: VoidResult): string {
  if (change === null) return 'Unknown, since a meter fails';
  return change.map(({ amount, currency }) => moneyChange(amount, currency)).join(', ') || 'None';
}

function VoidPreview({ result }: { readonly result: VoidResult }): ReactNode {
  const { namespace, where, rows, heldRows } = result;
  return (
    <>
      <dl className="figures plain">
        <Figure
          label="Events"
          value={count(rows)}
          note={heldRows > 0 ? `a legal hold keeps ${count(heldRows)} in queries` : 'they leave queries too'}
        />
        <Figure label="Change before credit" value={describeChange(result)} />
      </dl>
      <p>
        No meter of {namespace} will count them, and this cannot be undone. A closed period is corrected on
        the next statement.
      </p>
      <code className="condition">{where}</code>
    </>
  );
}

function EventFields({ meters }: { readonly meters: readonly MeterInfo[] }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  const { name, namespace } = meters.find((meter) => meter.name === chosen) ?? (meters[0] as MeterInfo);
  return (
    <div className="row">
      <Select
        label="Events of the meter"
        value={name}
        choices={named(meters.map(byName))}
        onChange={setChosen}
      />
      <input type="hidden" name="meter" value={name} />
      {isPattern(namespace) && <Input label="Namespace" name="namespace" placeholder={namespace} />}
      <Input label="From" name="from" type="datetime-local" required />
      <Input label="Before (empty for now)" name="to" type="datetime-local" />
    </div>
  );
}

export function VoidUsage({ customer: { subject } }: { readonly customer: CustomerSummary }): ReactNode {
  function propose(field: ReadField): Proposal<VoidResult> {
    const reason = field('reason') ?? '';
    const body = {
      meter: field('meter') ?? '',
      namespace: field('namespace'),
      from: field('from') ?? '',
      to: field('to'),
      where: field('where'),
    };
    // The condition is asked for once, so that its end does not move on to events that the preview lacks.
    let events: CustomerEvents | undefined;
    async function voidEvents(dryRun: boolean, signal?: AbortSignal): Promise<VoidResult> {
      events ??= await call('POST /v1/customers/{subject}/events-sql', { path: { subject }, body }, signal);
      const { namespace, where } = events;
      return call(
        'POST /v1/namespaces/{namespace}/voids',
        { path: { namespace }, query: { dryRun }, body: { where, reason } },
        signal,
      );
    }
    return {
      title: `Void usage of ${subject}`,
      preview: (signal) => voidEvents(true, signal),
      children: (result) => <VoidPreview result={result} />,
      verb: ({ rows }) => `Void ${count(rows, 'event')}`,
      isDangerous: () => true,
      isSame: (shown, now) => shown.rows === now.rows,
      change: () => voidEvents(false),
    };
  }
  return (
    <PreviewedForm title="Void usage" labels={LABELS} propose={propose}>
      <WithMeters>{(meters) => <EventFields meters={meters} />}</WithMeters>
      <div className="stack wide">
        <Input label="Only where (optional SQL)" name="where" placeholder="path = '/test'" />
        <Input label="Reason" name="reason" required />
      </div>
      <p className="note">Times are on the customer's own clock.</p>
    </PreviewedForm>
  );
}
