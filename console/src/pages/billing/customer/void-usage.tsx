import { type ReactNode, useState } from 'react';
import { isPattern } from '../../../../../src/base/model/globs.js';
import type { CustomerEvents, CustomerSummary, VoidResult } from '../../../../../src/index.js';
import { useAnswer } from '../../../api/hooks.js';
import { call } from '../../../api/request.js';
import { Input, named, Select } from '../../../ui/controls.js';
import { count } from '../../../ui/format.js';
import { Figure } from '../../../ui/layout.js';
import { Problem } from '../../../ui/states.js';
import { moneyChange } from '../wording.js';
import { PreviewedForm, type Proposal } from './previewed-form.js';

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
          note={heldRows > 0 && `a legal hold keeps ${count(heldRows)} in queries`}
        />
        <Figure label="Change before credit" value={describeChange(result)} />
      </dl>
      <p>
        They leave queries and every meter of {namespace}, and this cannot be undone. A closed period is
        corrected on the next statement.
      </p>
      <code className="condition">{where}</code>
    </>
  );
}

export function VoidUsage({ customer: { subject } }: { readonly customer: CustomerSummary }): ReactNode {
  const { data, error } = useAnswer('GET /v1/meters', {});
  const meters = data?.meters ?? [];
  const [chosen, setChosen] = useState<string>();
  const { name: meter = '', namespace: scope = '' } =
    meters.find(({ name }) => name === chosen) ?? meters[0] ?? {};
  function propose(field: (name: string) => string | undefined): Proposal<VoidResult> {
    const reason = field('reason') ?? '';
    const body = {
      meter,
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
    <PreviewedForm title="Void usage" propose={propose}>
      <Problem title="Cannot load the meters" error={error} />
      <div className="row">
        <Select
          label="Events of the meter"
          value={meter}
          choices={named(meters.map(({ name }) => name))}
          onChange={setChosen}
        />
        {isPattern(scope) && <Input label="Namespace" name="namespace" placeholder={scope} />}
        <Input label="From" name="from" type="datetime-local" required />
        <Input label="Before (empty for now)" name="to" type="datetime-local" />
      </div>
      <div className="stack wide">
        <Input label="Only where (optional SQL)" name="where" placeholder="path = '/test'" />
        <Input label="Reason" name="reason" required />
      </div>
      <p className="note">Times are on the customer's own clock.</p>
    </PreviewedForm>
  );
}
