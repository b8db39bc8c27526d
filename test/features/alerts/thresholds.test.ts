import { expect, test } from 'vitest';
import { failureOf, openStore, recordingLogger } from '../../support/store.js';
import { lower } from '../../support/thresholds.js';
import { receiver } from '../billing/support.js';

const sqlAlert = (sql) => ({ kind: 'sql', sql });
const openQuietStore = () => openStore(undefined, { logger: recordingLogger() });

// Crosses 'alert-history PAGE_LENGTH_MAX', 'alert-rules SQL_LENGTH_MAX', 'webhook-request URL_LENGTH_MAX'.
test.each([
  [
    'alerts',
    { 'alert-rules ALERTS_MAX': 1 },
    (store) => store.setAlert('more', sqlAlert('SELECT 1')),
    /1 alert/,
  ],
  [
    'webhooks',
    { 'webhooks WEBHOOKS_MAX': 1 },
    (store, url) => store.setWebhook('more', { url }),
    /1 webhook/,
  ],
  ['events', {}, (store) => store.alertHistory({ limit: 1001 }), /limit.*1,?000/],
  [
    'characters of SQL',
    {},
    (store) => store.setAlert('a', sqlAlert('SELECT 1'.padEnd(65_537))),
    /sql.*65,?536/,
  ],
  [
    'characters of a URL',
    {},
    (store, url) => store.setWebhook('a', { url: url.padEnd(2049, 'x') }),
    /2048 characters/,
  ],
])('too many %s are refused', async (_, thresholds, ask, words) => {
  const store = await openQuietStore();
  const { url } = await receiver();
  await store.setAlert('a', sqlAlert('SELECT 1'));
  await store.setWebhook('a', { url });
  lower(thresholds);
  expect((await failureOf(ask(store, url))).message).toMatch(words);
});

test('a check that finds too much fails, and fires none of it', async () => {
  lower({ 'alert-watch FINDINGS_MAX': 3 });
  const store = await openQuietStore();
  await store.setAlert('fits', sqlAlert('SELECT arrayJoin(range(3)) AS key'));
  await store.setAlert('over', sqlAlert('SELECT arrayJoin(range(4)) AS key'));
  expect((await store.checkAlerts()).map(({ alert }) => alert)).toEqual([
    '_check_failed',
    'fits',
    'fits',
    'fits',
  ]);
});

// Crosses 'alert-watch KEY_LENGTH_MAX', 'sql-check SUMMARY_LENGTH_MAX'.
test('a long key and a long summary are cut', async () => {
  const store = await openQuietStore();
  await store.setAlert('long', sqlAlert("SELECT repeat('x', 600) AS key"));
  const [{ key, summary }] = await store.checkAlerts();
  expect([key.length, summary.length]).toEqual([512, 500]);
});

test('a target that has refused too much is offered nothing new, and gets everything once it is back', async () => {
  lower({ 'deliveries RETRIES_MAX': 2, 'deliveries PAGE_LENGTH': 1 });
  const store = await openQuietStore();
  const hook = await receiver();
  await store.setWebhook('ops', { url: hook.url, feeds: ['alerts'] });
  await store.setAlert('five', sqlAlert('SELECT arrayJoin(range(5)) AS key'));
  await store.checkAlerts();
  hook.status = 503;
  for (let round = 0; round < 4; round++) await store.deliver();
  expect(await store.deliveries()).toMatchObject([{ waiting: 3, refused: [{ number: 1 }, { number: 2 }] }]);
  hook.status = 200;
  expect(await store.deliver()).toMatchObject([{ waiting: 0, refused: [] }]);
  expect(hook.requests.filter(({ status }) => status === 200)).toHaveLength(5);
});
