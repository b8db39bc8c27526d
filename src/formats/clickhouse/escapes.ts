import { isUtf8 } from 'node:buffer';

const ESCAPES: Readonly<Record<string, string>> = {
  a: '\x07',
  b: '\b',
  e: '\x1b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
  '0': '\0',
  '\\': '\\',
  "'": "'",
  '"': '"',
  '`': '`',
  '/': '/',
  '=': '=',
};

/** Reads text as TabSeparated and ClickHouse's URL parameters write it. Any other backslash stays. */
export function unescapeText(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(/(?:\\x[\da-fA-F]{2})+|\\./gs, (sequence) => {
    const second = sequence[1] as string;
    if (sequence.length === 2) return ESCAPES[second] ?? (second < ' ' ? second : sequence);
    const bytes = Buffer.from(sequence.replaceAll('\\x', ''), 'hex');
    // Half of a surrogate pair is refused wherever text is checked.
    return isUtf8(bytes) ? bytes.toString() : '\ud800';
  });
}
