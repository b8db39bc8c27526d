import { type Token, tokenize } from './lexer.js';
import { SqlError } from './sql-error.js';

/** Longer SQL is cut here first, so that describing a query never costs as much as parsing it. */
const READ_LENGTH_MAX = 16 * 1024;
const LENGTH_MAX = 4096;

function tokensOfStart(sql: string, length: number): Token[] {
  try {
    return tokenize(sql.slice(0, length));
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return error.at > 0 && error.at < length ? tokensOfStart(sql, error.at) : [];
  }
}

/** The shape of a statement: `?` for each value and for each list of values, no comments, and single spaces. */
export function normalizeSql(sql: string): string {
  let text = '';
  let end = 0;
  const tokens = tokensOfStart(sql, Math.min(sql.length, READ_LENGTH_MAX));
  for (const { kind, at, end: tokenEnd } of tokens) {
    if (text.length > LENGTH_MAX) break;
    const isValue = kind === 'number' || kind === 'string';
    text += `${at > end && text !== '' ? ' ' : ''}${isValue ? '?' : sql.slice(at, tokenEnd)}`;
    end = tokenEnd;
  }
  const short = text
    .replace(/-?\?(?: ?, ?-?\?)+/g, '?')
    .slice(0, LENGTH_MAX)
    .toWellFormed();
  return text.length > LENGTH_MAX || sql.length > READ_LENGTH_MAX ? `${short}…` : short;
}
