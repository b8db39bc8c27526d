import { timeText } from '../model/time.js';

/**
 * Text as the engine sees it: one character for each byte of its UTF-8. JavaScript's `<` then orders it as
 * the engine does, and it can hold the bytes of a literal such as '\xFF', which are no text at all.
 */
export type Bytes = string;

const NOT_ASCII = /[\u0080-\uffff]/;

export function bytesOf(text: string): Bytes {
  return NOT_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text;
}

export function textOf(bytes: Bytes): string {
  return NOT_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes;
}

/** Everything but plain printable ASCII is written as a number, so no quote or backslash gets through. */
function escapeBytes(bytes: Bytes): string {
  return bytes.replace(/[^ -~]|['`\\]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

export function quoteBytes(bytes: Bytes): string {
  return `'${escapeBytes(bytes)}'`;
}

export function quoteText(text: string): string {
  return quoteBytes(bytesOf(text));
}

export function quoteName(name: string): string {
  return `\`${escapeBytes(bytesOf(name))}\``;
}

/** A literal that compares with a time in UTC. */
export const timeSql = (timeMs: number): string =>
  `'${timeText(timeMs)
    .replace('T', ' ')
    .replace(/(\.000)?Z/, '')}'`;
