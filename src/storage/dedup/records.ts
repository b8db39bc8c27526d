/** How the hash lays out its records. See docs/format.md. */
import type { ByteString } from './ordered-store.js';

const NUMBER_BYTES = 6;
const GENERATION_MS_MIN = 1024;
/** A key's last expiry is rounded up to this share of its generation, so that it is seldom written. */
const EXPIRY_STEPS = 64;

export const CURSOR_KEY = 'c';
export const FIELDS = 'f';
/** It is there once the ids are in runs. */
export const HAS_RUNS_KEY = 'i';
export const KEYS = 'k';
/** Above every record. */
export const END = 'z';

/** Big-endian, so that the order of the bytes is that of the numbers. */
export function encodeNumber(value: number): ByteString {
  const bytes = Buffer.allocUnsafe(NUMBER_BYTES);
  bytes.writeUIntBE(value, 0, NUMBER_BYTES);
  return bytes.toString('latin1');
}

export function decodeNumber(text: ByteString, start = 0): number {
  let value = 0;
  for (let at = start; at < start + NUMBER_BYTES; at++) value = value * 256 + text.charCodeAt(at);
  return value;
}

/**
 * The generation of a field, named by the time at which all in it has expired. It spans between half the TTL
 * and all of it, so fields of one TTL are in at most three, and none outlasts its expiry by more than its TTL.
 */
export function placeExpiry(expiresAt: number, ttlMs: number): { generation: number; lastExpiry: number } {
  const span = Math.max(2 ** Math.floor(Math.log2(ttlMs)), GENERATION_MS_MIN);
  const step = span / EXPIRY_STEPS;
  return { generation: Math.ceil(expiresAt / span) * span, lastExpiry: Math.ceil(expiresAt / step) * step };
}

export function keyRecord(generation: number, key: ByteString): ByteString {
  return KEYS + encodeNumber(generation) + key;
}

export function parseKeyRecord(record: ByteString): { generation: number; key: ByteString } {
  return { generation: decodeNumber(record, 1), key: record.slice(1 + NUMBER_BYTES) };
}

/** What every field record of a key in a generation starts with. */
export function fieldPrefix(generation: number, key: ByteString): ByteString {
  return `${FIELDS}${encodeNumber(generation)}${String.fromCharCode(key.length)}${key}\0`;
}

export function endOfPrefix(prefix: ByteString): ByteString {
  return `${prefix.slice(0, -1)}\x01`;
}

export function parseFieldRecord(record: ByteString): { key: ByteString; field: ByteString } {
  const keyStart = 2 + NUMBER_BYTES;
  const keyEnd = keyStart + record.charCodeAt(keyStart - 1);
  return { key: record.slice(keyStart, keyEnd), field: record.slice(keyEnd + 1) };
}

/** A field's record holds its expiry, then its value. */
export function valueIn(stored: ByteString): ByteString {
  return stored.slice(NUMBER_BYTES);
}
