import { isName, type Parser, Precedence } from './cursor.js';
import type { Expression, FillClause, FrameEdge, Ordering, Window } from './syntax.js';

const FILL_CLAUSES: readonly FillClause[] = ['FROM', 'TO', 'STEP', 'STALENESS'];
const WINDOW_WORDS: ReadonlySet<string> = new Set(['PARTITION', 'ORDER', 'ROWS', 'RANGE']);

export function parseOrdering(parser: Parser, value: Expression = parser.aliased()): Ordering {
  const word = parser.takeOneOf('ASC', 'ASCENDING', 'DESC', 'DESCENDING');
  const direction = word?.startsWith('DESC') ? 'DESC' : 'ASC';
  const nulls = parser.take('NULLS') ? parser.expectOneOf('FIRST', 'LAST') : undefined;
  const collation = parser.take('COLLATE') ? parser.string('a locale') : undefined;
  const fill = parser.take('WITH', 'FILL')
    ? FILL_CLAUSES.flatMap((clause) => (parser.take(clause) ? [[clause, parser.expression()] as const] : []))
    : undefined;
  return { value, direction, nulls, collation, fill };
}

export function parseWindow(parser: Parser): Window {
  parser.expect('(');
  const hasBase = isName(parser.peek()) && !WINDOW_WORDS.has(parser.peek().key);
  const base = hasBase ? parser.next().text : undefined;
  const partitionBy = parser.take('PARTITION', 'BY') ? parser.list(() => parser.aliased()) : [];
  const orderBy = parser.take('ORDER', 'BY') ? parser.list(() => parseOrdering(parser)) : [];
  const frame = parseFrame(parser);
  parser.expect(')');
  return { base, partitionBy, orderBy, frame };
}

function parseFrame(parser: Parser): Window['frame'] {
  const unit = parser.takeOneOf('ROWS', 'RANGE');
  if (unit === undefined) return undefined;
  if (!parser.take('BETWEEN')) {
    return { unit, from: parseEdge(parser), to: { offset: undefined, side: 'CURRENT ROW' } };
  }
  const from = parseEdge(parser);
  parser.expect('AND');
  return { unit, from, to: parseEdge(parser) };
}

function parseEdge(parser: Parser): FrameEdge {
  if (parser.take('CURRENT', 'ROW')) return { offset: undefined, side: 'CURRENT ROW' };
  const offset = parser.take('UNBOUNDED') ? 'UNBOUNDED' : parser.expression(Precedence.concat);
  return { offset, side: parser.expectOneOf('PRECEDING', 'FOLLOWING') };
}
