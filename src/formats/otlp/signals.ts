/** The kinds of OpenTelemetry data that are stored, and what OTLP calls their parts. */

export const SIGNALS = {
  logs: {
    noun: 'Log record',
    resources: 'resourceLogs',
    scopes: 'scopeLogs',
    records: 'logRecords',
    rejected: 'rejectedLogRecords',
  },
  traces: {
    noun: 'Span',
    resources: 'resourceSpans',
    scopes: 'scopeSpans',
    records: 'spans',
    rejected: 'rejectedSpans',
  },
} as const;

export type Signal = keyof typeof SIGNALS;

/** A part of a request, with the field names of OTLP's JSON. Nothing in it is checked yet. */
export type Message = Readonly<Record<string, unknown>>;

/** The records that share a resource and an instrumentation scope. */
export interface RecordGroup {
  readonly resource: unknown;
  readonly scope: unknown;
  readonly records: Iterable<unknown>;
}

/** JSON or protobuf. Both functions throw a FieldError for what they cannot read. */
export interface Encoding {
  listGroups(bytes: Buffer, signal: Signal): Iterable<RecordGroup>;
  decodeRecord(record: unknown, signal: Signal): unknown;
}
