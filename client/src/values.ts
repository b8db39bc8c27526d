// Kinds are told by tag, since `instanceof` fails on a value from another frame or context.
const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

export const isDate = (value: unknown): value is Date => tagOf(value) === 'Date';
export const isArrayBuffer = (value: unknown): value is ArrayBuffer => tagOf(value).endsWith('ArrayBuffer');
export const isRecord = (value: unknown): value is Record<string, unknown> => tagOf(value) === 'Object';

const LONE_SURROGATES = /\p{Cs}/gu;

export const wellFormed = (text: string): string => text.replace(LONE_SURROGATES, '\ufffd');

export function utf8Length(text: string): number {
  return /[\u0080-\uffff]/.test(text) ? new TextEncoder().encode(text).length : text.length;
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
