import { type ReactNode, useState } from 'react';
import type { RepriceResult } from '../../../../../src/index.js';
import { call } from '../../../api/request.js';
import { ConfirmPreview } from '../../../ui/dialog.js';
import { Figure } from '../../../ui/layout.js';
import { Lines } from '../statement-card.js';
import { moneyChange } from '../wording.js';

export function Reprice({
  number,
  className,
}: {
  readonly number: number;
  readonly className?: string;
}): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const title = `Reprice statement ${number}`;
  const reprice = (dryRun: boolean, signal?: AbortSignal): Promise<RepriceResult> =>
    call('POST /v1/statements/{number}/reprice', { path: { number }, query: { dryRun } }, signal);
  return (
    <>
      <button type="button" className={className} aria-label={title} onClick={() => setOpen(true)}>
        Reprice
      </button>
      {isOpen && (
        <ConfirmPreview
          title={title}
          onClose={() => setOpen(false)}
          preview={(signal) => reprice(true, signal)}
          verb={({ amount, currency }) => `Reprice by ${moneyChange(amount, currency)}`}
          isDangerous={() => false}
          isSame={(shown, now) => shown.amount === now.amount}
          change={() => reprice(false)}
        >
          {({ amount, currency, lines }) => (
            <>
              <dl className="figures plain">
                <Figure label="Change before credit" value={moneyChange(amount, currency)} />
              </dl>
              <p>
                The period is priced by the versions that its plans now have for that time. The statement
                stays as it is, and the difference goes on the customer's next one.
              </p>
              {lines.length > 0 ? (
                <Lines label="Adjustments" lines={lines} />
              ) : (
                <p className="note">
                  To correct a price, first give the plan a version with a past <code>effectiveFrom</code>.
                </p>
              )}
            </>
          )}
        </ConfirmPreview>
      )}
    </>
  );
}
