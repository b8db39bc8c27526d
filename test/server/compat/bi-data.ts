import { DAY, NOW } from '../../support/store.js';

/** A row every two hours for ten days, back from NOW. */
export const EVENTS = Array.from({ length: 120 }, (_, n) => ({
  index1: `u${n % 4}`,
  timestamp: NOW - (n * DAY) / 12,
  country: ['DE', 'JP', 'US'][n % 3],
  amount: n,
}));
export const STAR = ['namespace', 'index1', 'timestamp', 'country', 'amount', '_sample_interval', 'event_id'];

export async function fillForBi(store) {
  await store.write('ev', EVENTS, { columns: 'auto' });
  await store.write('orders', [{ index1: 'u1', total: 5 }], { columns: 'auto' });
  await store.write('other', [{ hidden: 'x' }], { columns: 'auto' });
  await store.flush();
}

/** Each country's count and total from an instant on. */
export function totalsSince(time) {
  return ['DE', 'JP', 'US'].map((country) => {
    const rows = EVENTS.filter((row) => row.country === country && row.timestamp >= Date.parse(time));
    return [country, rows.length, rows.reduce((sum, { amount }) => sum + amount, 0)];
  });
}
