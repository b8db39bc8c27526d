/** Keeps users' text from being run by a spreadsheet: an apostrophe makes it take what follows as text. The console uses it too. */

const SIGN = '[=+\\-@＝＋－＠]';
/** A spreadsheet may trim a cell before it looks for a formula, and may read full-width signs as plain ones. */
const FORMULA_START = new RegExp(`^(?:[\\t\\r\\n]|[\\s\\p{Cc}]*${SIGN})`, 'u');
/** Where lists are split at semicolons or tabs, quotes in mid-row count for nothing and a cell starts here too. */
const INNER_FORMULA_START = new RegExp(`([;\\t\\r\\n])(?=[ "]*${SIGN})`, 'g');
const APOSTROPHE_AT_A_START = /(^|[;\t\r\n])'/g;
const NEEDS_QUOTES = /[",;|\t\r\n]|^ | $/;

/** Puts an apostrophe wherever a formula could start. */
export function withApostrophes(text: string): string {
  return (FORMULA_START.test(text) ? "'" : '') + text.replace(INNER_FORMULA_START, "$1'");
}

/** One cell of CSV. */
export function textCell(value: string | null | undefined): string {
  const safe = withApostrophes(value ?? '');
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** The same, where an apostrophe that is there already gets another, so that `withoutApostrophes` gives the text back. */
export function reversibleTextCell(text: string): string {
  return textCell(text.replace(APOSTROPHE_AT_A_START, "$1''"));
}

export function withoutApostrophes(text: string): string {
  return text.includes("'") ? text.replace(APOSTROPHE_AT_A_START, '$1') : text;
}
