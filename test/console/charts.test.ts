/** Each expected series is worked out here from the rows that were written, on a clock that stands still. */
import { describe, expect, test } from 'vitest';
import { METRICS_NAMESPACE } from '../../src/storage/state/system-namespaces.js';
import { encodeSystemRows } from '../../src/storage/state/system-rows.js';
import { DAY, hostAt, NOW, storageOf } from '../support/store.js';
import {
  downloaded,
  expectPlotted,
  expectRows,
  go,
  plotted,
  rowsOf,
  sharedConsole,
  shows,
  sqlPath,
} from './support.js';

const consoles = sharedConsole();
const HOUR = 3_600_000;
const RESULT = 'The result over time';

const iso = (timeMs) => new Date(timeMs).toISOString();
/** The starts of the last so many steps, and of the one that starts now. */
const stepsUpToNow = (count, stepMs) =>
  Array.from({ length: count + 1 }, (_, at) => NOW - (count - at) * stepMs);
const serve = () => consoles.serve({ host: hostAt(NOW) });

function writeMetrics(store, rows) {
  const blocks = encodeSystemRows(METRICS_NAMESPACE, rows, NOW);
  return storageOf(store).metastore.commit({ kind: 'records', time: NOW, put: {}, blocks });
}

describe.runIf(consoles.isThere)('charts', () => {
  test('two events in a week are two spikes, with zero between for a sum and a gap for a mean', async () => {
    const { store, visit } = await serve();
    const hours = stepsUpToNow(168, HOUR);
    const spikes = new Map([
      [hours[10], 400],
      [hours[154], 300],
    ]);
    const rows = [...spikes].map(([time, bytes]) => ({ timestamp: time + 60_000, index1: 'rare', bytes }));
    await store.write('web', rows, { columns: 'auto' });
    const expected = (empty, times = hours) => ({
      x: times.map(iso),
      series: { rare: times.map((time) => spikes.get(time) ?? empty) },
    });
    const page = await visit('query?mode=explore&measure=sum&of=bytes&by=index1&span=7 DAY');
    await expectPlotted(page, RESULT, expected(0));
    await page.getByLabel('Measure').selectOption('Average');
    await expectPlotted(page, RESULT, expected(null));

    const between = hours.slice(10, 155);
    const sql = (measure) =>
      `SELECT toStartOfHour(timestamp) AS hour, index1, ${measure} FROM web GROUP BY hour, index1`;
    await go(page, sqlPath(sql('sum(bytes) AS total')));
    await expectPlotted(page, RESULT, expected(0, between));
    await go(page, sqlPath(sql('max(bytes)')));
    await expectPlotted(page, RESULT, expected(null, between));

    await go(page, 'query?mode=explore&span=1 YEAR&step=Minute');
    await shows(page, 'too long to show by minute, so it is shown by day');
    const { x, series } = await plotted(page, RESULT);
    expect([x.length, x.filter((_, at) => series.events[at] === 1)]).toEqual([
      366,
      ['2026-03-03T00:00:00.000Z', '2026-03-09T00:00:00.000Z'],
    ]);
    await go(page, 'query?mode=explore&span=all&step=Month');
    await expectPlotted(page, RESULT, { x: ['2026-03-01T00:00:00.000Z'], series: { events: [2] } });

    const own = await visit('', (await store.createToken({ read: ['web'] })).token);
    await expectPlotted(own, 'Events each hour', {
      x: hours.slice(-25).map(iso),
      series: { Events: hours.slice(-25).map((time) => Number(spikes.has(time))) },
    });
  });

  test('of 100 customers it draws the true largest, for all 7 days, and says when a result is cut', async () => {
    const { store, visit } = await serve();
    const hours = stepsUpToNow(168, HOUR);
    // The largest customer is the smallest until the last day.
    const bytesOf = (customer, time) => {
      if (time === NOW) return 0;
      return customer === 0 && time >= NOW - DAY ? 5000 : customer + 1;
    };
    const customers = Array.from({ length: 100 }, (_, customer) => customer);
    const rows = hours
      .slice(0, -1)
      .flatMap((time) =>
        customers.map((n) => ({ timestamp: time + 1000, index1: `c${n}`, bytes: bytesOf(n, time) })),
      );
    await store.write('web', rows, { columns: 'auto' });
    const page = await visit('query?mode=explore&measure=sum&of=bytes&by=index1&span=7 DAY');
    const largest = [0, 99, 98, 97, 96, 95, 94, 93];
    await expectPlotted(page, RESULT, {
      x: hours.map(iso),
      series: Object.fromEntries(largest.map((n) => [`c${n}`, hours.map((time) => bytesOf(n, time))])),
    });
    await shows(page, 'Only the 8 values of index1 that are largest');
    await page.getByRole('radio', { name: 'Table' }).check();
    await page.getByRole('region', { name: 'Result table' }).press('End');
    await page.getByRole('cell', { name: '2026-03-10 11:00:00' }).first().waitFor();

    await page.getByLabel('Groups').selectOption('All');
    await shows(page, 'This result is cut after its first 10,000 rows.');
    expect((await downloaded(page, 'CSV')).trim().split('\n')).toHaveLength(1 + 16_800);
  });

  test('a number that is grouped by names a series, and shared times, totals and zones are kept', async () => {
    const { store, visit } = await serve();
    const first = NOW - 2 * HOUR;
    const second = NOW - HOUR;
    const rows = [
      { timestamp: first, status: 200, path: '/a' },
      { timestamp: first, status: 404, path: '/a' },
      { timestamp: second, status: 200, path: '/a' },
      { timestamp: second, status: 200, path: '/a' },
      { timestamp: second, path: '/b' },
    ];
    await store.write('web', rows, { columns: 'auto' });
    const page = await visit('query?mode=explore&by=status');
    const lastThree = async () => {
      const { series } = await plotted(page, RESULT);
      return Object.entries(series).map(([label, values]) => [label, ...values.slice(-3)]);
    };
    expect(await lastThree()).toEqual([
      ['200', 1, 2, 0],
      ['404', 1, 0, 0],
      ['NULL', 0, 1, 0],
    ]);
    await go(
      page,
      `${sqlPath('SELECT status, path, count() FROM web GROUP BY ALL ORDER BY status')}&view=chart`,
    );
    await expectRows(page, 'Bars', [
      ['200 · /a', '3', ''],
      ['404 · /a', '1', ''],
      ['NULL · /b', '1', ''],
    ]);

    await go(page, sqlPath('SELECT timestamp, status FROM web ORDER BY timestamp, status'));
    await expectPlotted(page, RESULT, {
      x: [first, first, second, second].map(iso),
      series: { status: [200, 404, 200, 200] },
    });

    const inTokyo =
      "SELECT toStartOfHour(timestamp, 'Asia/Tokyo') AS hour, count() AS n FROM web GROUP BY hour";
    await go(page, sqlPath(`${inTokyo} WITH TOTALS ORDER BY hour`));
    await expectPlotted(page, RESULT, { x: [first, second].map(iso), series: { n: [2, 3] } });
    await page.getByRole('img', { name: RESULT }).hover({ position: { x: 100, y: 100 } });
    expect(await page.locator('.tip').textContent()).toBe('2026-03-10 19:00 Asia/Tokyon2');
    await page.getByRole('radio', { name: 'Table' }).check();
    expect([await rowsOf(page, 'Result'), await page.locator('th, tfoot td').allTextContents()]).toEqual([
      [
        ['2026-03-10 19:00:00', '2'],
        ['2026-03-10 20:00:00', '3'],
      ],
      ['hour (Asia/Tokyo)', 'n', 'Total', '5'],
    ]);
    expect(await downloaded(page, 'CSV')).toMatch(/,3\r\nTotal,5\r\n$/);
  });

  test('the Overview and Latency leave a gap where the server was off', async () => {
    const { store, visit } = await serve();
    await store.write('web', [{}]);
    const STEP = 600_000;
    // The server ran twice for half an hour, at 2 rows a second, and its counter started again.
    const samples = [NOW - 5 * HOUR, NOW - 2 * HOUR].flatMap((start) =>
      Array.from({ length: 30 }, (_, minute) => ({
        timestamp: start + 60_000 * minute,
        value: 120 * minute,
      })),
    );
    await writeMetrics(store, [
      ...samples.map((sample) => ({ ...sample, name: 'rows_accepted' })),
      ...samples.map(({ timestamp }) => ({ timestamp, name: 'query', count: 1, p50_us: 3000, p99_us: 8000 })),
    ]);
    const whileOn = (times, stepMs, value) =>
      times.map((time) =>
        samples.some(({ timestamp }) => timestamp >= time && timestamp < time + stepMs) ? value : null,
      );
    const steps = stepsUpToNow(144, STEP);
    const page = await visit();
    await expectPlotted(page, 'Rows a second', {
      x: steps.map(iso),
      series: { Rows: whileOn(steps, STEP, 2) },
    });
    await expectPlotted(page, 'Query latency', {
      x: steps.map(iso),
      series: { p50: whileOn(steps, STEP, 3), p99: whileOn(steps, STEP, 8) },
    });
    await go(page, 'latency');
    expect((await plotted(page, 'The p99 of query')).series.Now).toEqual(
      whileOn(stepsUpToNow(60, 360_000), 360_000, 8),
    );
  });

  test('a server that samples once an hour gets hourly steps, and no false gaps', async () => {
    const { store, visit } = await serve();
    await store.write('web', [{}]);
    const hours = stepsUpToNow(24, HOUR);
    await writeMetrics(
      store,
      hours.map((timestamp, at) => ({ timestamp, name: 'rows_accepted', value: 7200 * at })),
    );
    // The first sample is before the period, and the second has none to count from.
    const rates = hours.map((_, at) => (at < 2 ? null : 2));
    await expectPlotted(await visit(), 'Rows a second', { x: hours.map(iso), series: { Rows: rates } });
  });
});
