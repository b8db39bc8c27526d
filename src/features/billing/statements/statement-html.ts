import { printable } from '../../../base/errors/wording.js';
import { windowAt } from '../plans/periods.js';
import { groupDigits, listWorkings, titleOf } from './line-workings.js';
import type { Statement, StatementLine } from './statement.js';

const FORMATS_MAX = 1000;
const POLICY = "default-src 'none'; style-src 'unsafe-inline'";

const STYLE = `
@page { margin: 18mm; }
* { box-sizing: border-box; }
body { margin: 0; color: #1c2330; font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
article + article { break-before: page; }
header { display: flex; justify-content: space-between; gap: 32px; margin-bottom: 32px; }
header > :last-child { text-align: right; }
h1, header strong { margin: 0; font-size: 26px; font-weight: 600; line-height: 1.3; }
dl { display: grid; grid-template-columns: 1fr 1.4fr 0.8fr; gap: 24px; margin: 0 0 32px; }
dd { margin: 2px 0 0; }
dt, thead th { color: #5b6575; font-size: 11px; font-weight: 600; letter-spacing: 0.06em; text-transform: uppercase; }
small, details { display: block; color: #5b6575; font-size: 12px; }
summary { cursor: pointer; }
code { white-space: pre-wrap; }
table { width: 100%; border-collapse: collapse; }
tr { break-inside: avoid; }
th, td { padding: 9px 0; border-bottom: 1px solid #dde1e8; text-align: left; vertical-align: top; }
tr > :not(:first-child) { padding-left: 28px; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
thead th { border-color: #1c2330; }
.total > * { border-top: 2px solid #1c2330; border-bottom: 0; font-size: 16px; font-weight: 600; }
@media print { details:not([open]) { display: none; } }
@media screen {
  body { padding: 0 12px; background: #eef0f4; }
  article { max-width: 800px; margin: 28px auto; padding: min(56px, 6vw); background: #fff; box-shadow: 0 1px 4px #0002; }
}`;

/** Control characters are spelled out, since some would reverse the figures that follow them. */
function escaped(text: string): string {
  return printable(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const figure = (decimal: string): string => escaped(groupDigits(decimal).replace('-', '−'));

/** A format takes far longer to make than to use. */
const formats = new Map<string, Intl.DateTimeFormat>();

function localText(timeMs: number, timeZone: string, hasTime: boolean): string {
  const key = `${hasTime} ${timeZone}`;
  let format = formats.get(key);
  if (format === undefined) {
    format = new Intl.DateTimeFormat('en-GB', {
      timeZone,
      dateStyle: 'long',
      timeStyle: hasTime ? 'short' : undefined,
    });
    if (formats.size >= FORMATS_MAX) formats.clear();
    formats.set(key, format);
  }
  return format.format(timeMs);
}

/** Whole days are shown as people write them, with the last day included. */
function periodText(period: Pick<Statement, 'periodStart' | 'periodEnd'>, timeZone: string): string {
  const startMs = Date.parse(period.periodStart);
  const endMs = Date.parse(period.periodEnd);
  const hasTime = [startMs, endMs].some((timeMs) => windowAt('day', timeZone, timeMs).startMs !== timeMs);
  return `${localText(startMs, timeZone, hasTime)} – ${localText(hasTime ? endMs : endMs - 1, timeZone, hasTime)}`;
}

const noteHtml = (text: string): string => `<small>${escaped(text)}</small>`;

function queriesHtml({ sql, eventsSql }: StatementLine): string {
  const queryHtml = (title: string, query: string | undefined): string =>
    query === undefined ? '' : `<details><summary>${title}</summary><code>${escaped(query)}</code></details>`;
  return queryHtml('SQL for the quantity', sql) + queryHtml('SQL for the events', eventsSql);
}

function rowHtml(line: StatementLine, timeZone: string): string {
  const { description, quantity, amount, adjusts } = line;
  const notes = listWorkings(line);
  if (adjusts !== undefined)
    notes.unshift(`Adjusts statement ${adjusts.statement}, ${periodText(adjusts, timeZone)}`);
  const billed = adjusts?.billedQuantity;
  return `<tr>
<td>${escaped(description)}${notes.map(noteHtml).join('')}${queriesHtml(line)}</td>
<td>${figure(quantity ?? '')}${billed === undefined ? '' : `<small>${figure(billed)} billed before</small>`}</td>
<td>${figure(amount)}</td>
</tr>`;
}

export function statementHtml(statement: Statement): string {
  const { customer, customerName, externalId, closedAt, timeZone } = statement;
  const currency = escaped(statement.currency);
  const state =
    closedAt === null
      ? 'Not closed: the amounts may change'
      : `Closed on ${localText(Date.parse(closedAt), timeZone, false)}`;
  const ids = [customerName === null ? null : customer, externalId].filter((id) => id !== null);
  // The total is no `tfoot`, which would be printed on every sheet of a long statement.
  return `<article>
<header>
<div><h1>${escaped(titleOf(statement))}</h1><small>${state}</small></div>
<div><strong>${figure(statement.total)} ${currency}</strong><small>Total before any tax</small></div>
</header>
<dl>
<div><dt>Customer</dt><dd>${escaped(customerName ?? customer)}${ids.map(noteHtml).join('')}</dd></div>
<div><dt>Period</dt><dd>${periodText(statement, timeZone)}<small>${escaped(timeZone)}</small></dd></div>
<div><dt>Plan</dt><dd>${escaped(statement.plan)}<small>Version ${statement.planVersion}</small></dd></div>
</dl>
<table>
<thead><tr><th>Description</th><th>Quantity</th><th>Amount (${currency})</th></tr></thead>
<tbody>
${statement.lines.map((line) => rowHtml(line, timeZone)).join('\n')}
<tr class="total"><th scope="row">Total</th><td></td><td>${figure(statement.total)}</td></tr>
</tbody>
</table>
</article>
`;
}

/** One document that needs nothing else. Each statement is printed from a new sheet. */
export function statementsHtml(statements: readonly Statement[]): string {
  return [...statementsHtmlPieces(statements)].join('');
}

/** What comes before the statements. It depends only on the first two. */
export function startOfHtml(statements: readonly Statement[]): string {
  const [first] = statements;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${first !== undefined && statements.length === 1 ? escaped(titleOf(first)) : 'Statements'}</title>
<style>${STYLE}
</style>
</head>
<body>
${first === undefined ? '<article>There are no statements.</article>\n' : ''}`;
}

export const END_OF_HTML = '</body>\n</html>\n';

/** The document of `statementsHtml`, a statement at a time. */
export function* statementsHtmlPieces(statements: readonly Statement[]): Generator<string> {
  yield startOfHtml(statements);
  for (const statement of statements) yield statementHtml(statement);
  yield END_OF_HTML;
}
