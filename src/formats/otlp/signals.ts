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

/** Takes a record's attributes: each one's key, and then its text or its other value. Positions are in the body. */
export interface AttributeSink {
  key(start: number, length: number): void;
  text(start: number, length: number): void;
  value(value: unknown): void;
}

/** JSON or protobuf. Each function throws a FieldError for what it cannot read. */
export interface Encoding {
  listGroups(bytes: Buffer, signal: Signal): Iterable<RecordGroup>;
  decodeRecord(record: unknown, signal: Signal): unknown;
  /**
   * For a record that is the body's bytes from `offset` on. It gives the attributes to the sink, and returns the other fields.
   * Undefined if the record is laid out in an unusual way, and must be decoded.
   */
  scanRecord(record: Buffer, offset: number, signal: Signal, sink: AttributeSink): Message | undefined;
}
