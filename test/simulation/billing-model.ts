/** The terms of the billing simulation, and what they make of its events, in whole numbers. */
import { check } from './ledger.js';

/** Each one's offset from UTC in minutes, and the day of the month on which its periods start. */
export const CYCLES = { utc: [0, 1], india: [330, 17], unlisted: [0, 1] };

export const CONFIGURATION = {
  namespaces: { api: { retention: '45d' } },
  meters: {
    units: { namespace: 'api', aggregation: 'sum', value: 'double1' },
    users: { namespace: 'api', aggregation: 'uniqueCount', value: 'blob1' },
  },
  plans: {
    p: {
      currency: 'USD',
      minimumSpend: 3,
      charges: [
        {
          name: 'units',
          meter: 'units',
          model: 'graduated',
          tiers: [{ upTo: 10, price: 0.35 }, { price: 0.115 }],
        },
        { name: 'users', meter: 'users', model: 'perUnit', price: 0.7, freeUnits: 1 },
      ],
    },
  },
  customers: {
    utc: { plan: 'p', start: '2026-01-01' },
    india: { plan: 'p', timeZone: 'Asia/Kolkata', anchor: '2025-12-17', start: '2025-12-17' },
  },
  billing: { default: { plan: 'p' } },
};

function periodStartOf({ index1, timestamp }) {
  const [offset, day] = CYCLES[index1];
  const local = new Date(timestamp + offset * 60_000);
  return (
    Date.UTC(local.getUTCFullYear(), local.getUTCMonth() - (local.getUTCDate() < day ? 1 : 0), day) -
    offset * 60_000
  );
}

function centsOf(events) {
  const thousandths = events.reduce(
    (sum, { double1, _sample_interval }) => sum + Math.round(1000 * double1) * _sample_interval,
    0,
  );
  const millionths = Math.min(thousandths, 10_000) * 350 + Math.max(thousandths - 10_000, 0) * 115;
  const users = new Set(events.map(({ blob1 }) => blob1)).size;
  return Math.max(300, Math.floor((millionths + 5000) / 10_000) + 70 * Math.max(users - 1, 0));
}

/** For each customer and period: its statement and all adjustments of it add up to what the model makes of its events. */
export function compareWithModel(statements, events) {
  check(
    statements.every(({ number }, at) => number === at + 1),
    'the numbers have a gap',
  );
  const [billed, covered] = [new Map(), new Set()];
  for (const { customer, periodStart, lines } of statements) {
    const keyOf = (start) => `${customer} ${Date.parse(start)}`;
    if (lines.some(({ adjusts }) => !adjusts))
      check(
        covered.size < covered.add(keyOf(periodStart)).size,
        `${customer} has two statements from ${periodStart}`,
      );
    for (const { amount, adjusts } of lines) {
      const key = keyOf(adjusts?.periodStart ?? periodStart);
      billed.set(key, (billed.get(key) ?? 0) + Math.round(100 * amount));
    }
  }
  const keyOf = (event) => `${event.index1} ${periodStartOf(event)}`;
  for (const key of new Set([...billed.keys(), ...events.map(keyOf)])) {
    const cents = centsOf(events.filter((event) => keyOf(event) === key));
    check(billed.get(key) === cents, `${key} was billed ${billed.get(key)} cents, and owes ${cents}`);
  }
}
