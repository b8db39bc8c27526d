import { describe, expect, test } from 'vitest';
import { eventually, TOKEN } from '../support/processes.js';
import { DAY, ENDLESS_QUERY } from '../support/store.js';
import {
  downloaded,
  expectRefusals,
  expectRows,
  go,
  POLL,
  press,
  rowsOf,
  runSql,
  seriousFindings,
  sharedConsole,
  shows,
} from './support.js';

const consoles = sharedConsole();

describe.runIf(consoles.isThere)('the page Query', () => {
  test('completes SQL, marks its errors, keeps every digit, and shares, recalls, cancels and downloads', async () => {
    const { store, visit } = await consoles.serve();
    await store.write(
      'web-1',
      [
        { 'the path': '=1+1', size: -2 },
        { 'the path': 'a\t"b"\\n\n', size: 3 },
      ],
      { columns: 'auto' },
    );
    const page = await visit('query');
    const editor = page.getByRole('textbox', { name: 'SQL' });
    const complete = async (typed, option) => {
      await page.keyboard.type(typed);
      await page.getByRole('option', { name: option }).first().click();
    };
    await editor.press('Control+a');
    await complete('SELECT 1 FROM we', 'web-1');
    await complete(' WHERE the', 'the path');
    expect(await editor.textContent()).toBe('SELECT 1 FROM "web-1" WHERE "the path"');

    await runSql(page, `SELECT 1,\n '😀😀', sise FROM "web-1"`);
    expect([
      await page.locator('.cm-lintRange-error').textContent(),
      await page.getByRole('alert').textContent(),
    ]).toEqual(['sise', expect.stringContaining('Did you mean "size"?')]);
    expectRefusals(page, ['400']);

    await runSql(page, ENDLESS_QUERY);
    await eventually(async () => (await store.queries()).length === 1);
    await press(page, 'Cancel');
    await eventually(async () => (await store.queries()).length === 0);

    const sql = `SELECT "the path", size, toDecimal128('0.123456789012345678901', 21) AS exact, NULL AS none FROM "web-1" WHERE length('%41') = 3 ORDER BY size`;
    await runSql(page, sql);
    const rows = [
      ['=1+1', '-2', '0.123456789012345678901', 'NULL'],
      ['a\t"b"\\n', '3', '0.123456789012345678901', 'NULL'],
    ];
    await expectRows(page, 'Result', rows);
    expect(await downloaded(page, 'CSV')).toBe(
      `\ufeffthe path,size,exact,none\r\n'=1+1,-2,0.123456789012345678901,\r\n"a\t""b""\\n\n",3,0.123456789012345678901,\r\n`,
    );
    await press(page, 'Copy link');
    const link = await page.evaluate(() => navigator.clipboard.readText());
    expect(link).not.toContain(TOKEN);

    await runSql(page, 'SELECT arrayJoin(range(30000)) AS n');
    await shows(page, 'The first 10,000 rows');
    expect((await downloaded(page, 'CSV')).split('\r\n').slice(-2)).toEqual(['29999', '']);
    await press(page, 'History');
    expect(await seriousFindings(page)).toEqual([]);
    await press(page, sql);
    await expectRows(page, 'Result', rows);
    await page.getByRole('radio', { name: 'Engine steps' }).check();
    await page.getByRole('button', { name: /^Sorting: / }).waitFor();
    await page.goto(link);
    await expectRows(page, 'Result', rows);
  });

  test('explores without SQL, counting sampled rows for what they stand for', async () => {
    const { store, visit } = await consoles.serve();
    const rows = [
      { events: "o'k\\", size: 1, _sample_interval: 10 },
      { events: "o'k\\", size: 5 },
      { events: 'b', size: 7 },
    ];
    await store.write('web', rows, { columns: 'auto' });
    const page = await visit('query?mode=explore');
    await shows(page, 'Engine steps');
    await page.getByLabel('Step', { exact: true }).selectOption('In total');
    await page.getByLabel('Split by').selectOption('events');
    await expectRows(page, 'Result', [
      ["o'k\\", '11'],
      ['b', '1'],
    ]);
    await page.getByLabel('Measure').selectOption('Sum');
    await press(page, 'Filter');
    await page.getByLabel('Where').selectOption('events');
    await page.getByLabel('Value').fill("o'k\\");
    await page.keyboard.press('Enter');
    await expectRows(page, 'Result', [["o'k\\", '15']]);
    await page.getByRole('link', { name: 'Open as SQL' }).click();
    await shows(page, 'GROUP BY events');
  });

  test('shows, completes and explores typed and nested columns, among a thousand', async () => {
    const { store, visit } = await consoles.serve();
    const fillers = Array.from({ length: 995 }, (_, at) => [`filler.n${at}`, at]);
    await store.write('llm', [{ ...Object.fromEntries(fillers), timestamp: Date.now() - 3 * DAY }], {
      columns: 'auto',
    });
    const rows = [
      { usage: { tokens: 3, id: 9223372036854775806n, ok: true, tags: ["it's", 'b'] } },
      { usage: { id: 9223372036854775807n, ok: false } },
    ];
    await store.write('llm', [...rows, ...Array(48).fill({})], { columns: 'auto' });

    const page = await visit('namespaces/llm');
    await shows(page, '120 of 1,003 columns');
    await page.getByLabel('Find a column').fill('usage.');
    await shows(page, '4 of 1,003 columns');
    await press(page, 'usage.id');
    await expect
      .poll(async () => (await rowsOf(page, 'Recent rows')).slice(0, 3), POLL)
      .toEqual([
        ['NULL', '9223372036854775807', 'false', '[]'],
        ['3', '9223372036854775806', 'true', "['it\\'s','b']"],
        ['NULL', 'NULL', 'NULL', '[]'],
      ]);
    await go(page, 'namespaces/llm?tab=columns');
    await page.getByLabel('Find a column').fill('tags');
    await expectRows(page, 'Columns', [['usage.tags', 'Array(String)', 'automatic text[]', '']]);

    await go(page, 'query');
    const editor = page.getByRole('textbox', { name: 'SQL' });
    await editor.press('Control+a');
    await page.keyboard.type('SELECT 1 FROM llm WHERE usage.tok');
    await page.getByRole('option', { name: 'usage.tokens' }).click();
    expect(await editor.textContent()).toBe('SELECT 1 FROM llm WHERE usage.tokens');

    const explore = (options, ...filter) => {
      const filters = new URLSearchParams(filter.map((value) => ['f', value]));
      return go(page, `query?mode=explore&step=none&${options}&${new URLSearchParams({ filters })}`);
    };
    await explore('measure=sum&of=usage.id');
    await expectRows(page, 'Result', [['18446744073709551613']]);
    await explore('measure=average&of=usage.tokens', 'usage.tags', '=', "it's");
    await expectRows(page, 'Result', [['3']]);
    await explore('measure=max&of=usage.id', 'usage.ok', '=', 'true');
    await expectRows(page, 'Result', [['9223372036854775806']]);
    await explore('measure=average&of=usage.id&by=usage.ok', 'usage.id', '=', '9223372036854775807');
    await expectRows(page, 'Result', [['false', '9223372036854776000']]);
  });
});
