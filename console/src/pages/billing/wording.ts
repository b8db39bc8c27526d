import type { Statement } from '../../../../src/index.js';
import { dateIn, decimal } from '../../ui/format.js';

export type ZonedPeriod = Pick<Statement, 'periodStart' | 'periodEnd' | 'timeZone'>;

/** Its first and its last date, in its own zone. */
export const describePeriod = ({ periodStart, periodEnd, timeZone }: ZonedPeriod): string =>
  `${dateIn(periodStart, timeZone)} to ${dateIn(Date.parse(periodEnd) - 1, timeZone)}`;

export const money = (amount: string, currency: string): string => `${decimal(amount)} ${currency}`;

/** A rise has a plus sign. */
export const moneyChange = (amount: string, currency: string): string =>
  `${Number(amount) > 0 ? '+' : ''}${money(amount, currency)}`;

/** As "draft-acme-2026-03-01" or "statement-17-acme". A subject may hold anything, so only its letters and digits stay. */
export function fileNameOf({ number, customer, periodStart, timeZone }: Statement): string {
  const subject = customer.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 60);
  return number === null
    ? `draft-${subject}-${dateIn(periodStart, timeZone)}`
    : `statement-${number}-${subject}`;
}

/** A time on a zone's clock. Midnight is only its date. */
export const localTime = (time: string, timeZone: string): string =>
  new Date(time).toLocaleString('sv-SE', { timeZone }).replace(/( 00:00)?:\d\d$/, '');
