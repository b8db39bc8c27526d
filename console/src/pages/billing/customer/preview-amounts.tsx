import type { ReactNode } from 'react';
import type { Preview } from '../../../../../src/index.js';
import { Figure } from '../../../ui/layout.js';
import { Lines } from '../statement-card.js';
import { describePeriod, money, moneyChange } from '../wording.js';

/** What a change does to all that the customer has not been billed for. */
export function PreviewAmounts({
  preview: { change, toPay, after },
}: {
  readonly preview: Preview;
}): ReactNode {
  if (toPay.length === 0) return <p>It changes no period that has begun.</p>;
  return (
    <>
      {toPay.map(({ currency, before, after: then }) => (
        <dl key={currency} className="figures plain">
          <Figure label="To pay so far" value={money(before, currency)} />
          <Figure label="After this change" value={money(then, currency)} />
          <Figure
            label="Change before credit"
            value={moneyChange(change.find((each) => each.currency === currency)?.amount ?? '0', currency)}
          />
        </dl>
      ))}
      {after.map((draft) => (
        <details key={`${draft.periodStart} ${draft.currency}`} className="folded">
          <summary>The draft of {describePeriod(draft)}, after this change</summary>
          <Lines label={`New lines of ${describePeriod(draft)}`} lines={draft.lines} />
        </details>
      ))}
    </>
  );
}
