// The limits, the coercions and the wording of errors (stray brackets too) are those of the Workers binding.

import type { Row } from './row.js';
import { isArrayBuffer, toHex, utf8Length, wellFormed } from './values.js';

const INDEX_BYTES_MAX = 96;
const BLOB_BYTES_MAX = 16_000;
const SLOTS = 20;

type Text = string | ArrayBuffer | ArrayBufferView | null | undefined;

export interface DataPoint {
  readonly indexes?: readonly Text[];
  readonly blobs?: readonly Text[];
  readonly doubles?: readonly number[];
}

/** Stands in for a binding of Workers Analytics Engine. */
export interface Dataset {
  writeDataPoint(point?: DataPoint): void;
}

interface Field {
  readonly text: string | null;
  /** Its size as it was given, which is what the binding limits. */
  readonly bytes: number;
}

export function convertDataPoint(point: DataPoint | undefined): Row {
  if (point !== undefined && typeof point !== 'object') {
    throw new TypeError(
      "Failed to execute 'writeDataPoint' on 'AnalyticsEngine': parameter 1 is not of type 'AnalyticsEngineEvent'.",
    );
  }
  const indexes = readList(point, 'indexes').map(convertField);
  const doubles = readList(point, 'doubles').map((value) => +(value as number));
  const blobs = readList(point, 'blobs').map(convertField);
  if (indexes.length > 1) refuse('Maximum of 1 indexes supported.');
  if (sizeOf(indexes) > INDEX_BYTES_MAX) refuse(`Size of indexes[0] exceeds ${INDEX_BYTES_MAX} bytes).`);
  if (blobs.length > SLOTS) refuse(`Maximum of ${SLOTS} blobs supported.`);
  if (sizeOf(blobs) > BLOB_BYTES_MAX) refuse(`Cumulative size of blobs exceeds ${BLOB_BYTES_MAX} bytes).`);
  if (doubles.length > SLOTS) refuse(`Maximum of ${SLOTS} doubles supported.`);
  return {
    indexes: indexes.map(({ text }) => text),
    blobs: blobs.map(({ text }) => text),
    doubles: doubles.map((value) => (Number.isFinite(value) ? value : null)),
  };
}

function refuse(reason: string): never {
  throw new TypeError(`writeDataPoint(): ${reason}`);
}

const sizeOf = (fields: readonly Field[]): number => fields.reduce((sum, { bytes }) => sum + bytes, 0);

function readList(point: DataPoint | undefined, name: keyof DataPoint): unknown[] {
  const list: unknown = point?.[name];
  if (list === undefined) return [];
  if (Array.isArray(list)) return Array.from(list);
  throw new TypeError(
    `Incorrect type for the '${name}' field on 'AnalyticsEngineEvent': the provided value is not of type 'Array'.`,
  );
}

function convertField(value: unknown): Field {
  if (value === null || value === undefined) return { text: null, bytes: 0 };
  if (isArrayBuffer(value)) return convertBytes(new Uint8Array(value));
  if (ArrayBuffer.isView(value))
    return convertBytes(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  const text = wellFormed(`${value}`);
  return { text, bytes: utf8Length(text) };
}

function convertBytes(bytes: Uint8Array): Field {
  try {
    return {
      text: new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes),
      bytes: bytes.length,
    };
  } catch {
    // Bytes that are not UTF-8 are stored as hex. Replacing them by U+FFFD would make different hashes equal, and
    // could triple the size. Hex doubles it, which still fits in a row.
    return { text: toHex(bytes), bytes: bytes.length };
  }
}
