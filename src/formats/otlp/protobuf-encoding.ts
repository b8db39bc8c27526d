/** Decodes one record at a time, since a few bytes of protobuf can stand for a large object. */
import protobuf from 'protobufjs/light.js';
import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { ROW_BYTES_MAX } from '../../base/model/row.js';
import { readValue } from './fields.js';
import type { AttributeSink, Encoding, Message, Signal } from './signals.js';

const DELIMITED_TYPE = 2;
/** Of the fields of a KeyValue and an AnyValue: the number, and in the low three bits the wire type. */
const TAGS = {
  key: 0x0a,
  value: 0x12,
  stringValue: 0x0a,
  boolValue: 0x10,
  intValue: 0x18,
  doubleValue: 0x21,
};
/** A varint of up to so many bytes has 28 bits, and so is not negative. */
const SHORT_VARINT_BYTES = 4;

type Fields = Readonly<Record<string, readonly [number: number, type: string, rule?: 'repeated']>>;

/** The fields of OTLP that are stored. The decoder passes over the others. */
const MESSAGES: Readonly<Record<string, Fields>> = {
  AnyValue: {
    stringValue: [1, 'string'],
    boolValue: [2, 'bool'],
    intValue: [3, 'int64'],
    doubleValue: [4, 'double'],
    arrayValue: [5, 'ArrayValue'],
    kvlistValue: [6, 'KeyValueList'],
    bytesValue: [7, 'bytes'],
  },
  ArrayValue: { values: [1, 'AnyValue', 'repeated'] },
  KeyValueList: { values: [1, 'KeyValue', 'repeated'] },
  KeyValue: { key: [1, 'string'], value: [2, 'AnyValue'] },
  Resource: { attributes: [1, 'KeyValue', 'repeated'] },
  Scope: { name: [1, 'string'], version: [2, 'string'], attributes: [3, 'KeyValue', 'repeated'] },
  LogRecord: {
    timeUnixNano: [1, 'fixed64'],
    severityNumber: [2, 'int32'],
    severityText: [3, 'string'],
    body: [5, 'AnyValue'],
    attributes: [6, 'KeyValue', 'repeated'],
    traceId: [9, 'bytes'],
    spanId: [10, 'bytes'],
    observedTimeUnixNano: [11, 'fixed64'],
    eventName: [12, 'string'],
  },
  Span: {
    traceId: [1, 'bytes'],
    spanId: [2, 'bytes'],
    traceState: [3, 'string'],
    parentSpanId: [4, 'bytes'],
    name: [5, 'string'],
    kind: [6, 'int32'],
    startTimeUnixNano: [7, 'fixed64'],
    endTimeUnixNano: [8, 'fixed64'],
    attributes: [9, 'KeyValue', 'repeated'],
    events: [11, 'Event', 'repeated'],
    links: [13, 'Link', 'repeated'],
    status: [15, 'Status'],
  },
  Event: { timeUnixNano: [1, 'fixed64'], name: [2, 'string'], attributes: [3, 'KeyValue', 'repeated'] },
  Link: { traceId: [1, 'bytes'], spanId: [2, 'bytes'], attributes: [4, 'KeyValue', 'repeated'] },
  Status: { message: [2, 'string'], code: [3, 'int32'] },
};

const RECORD_TYPES: Readonly<Record<Signal, string>> = { logs: 'LogRecord', traces: 'Span' };
const BARE_TYPES: Readonly<Record<Signal, string>> = { logs: 'BareLogRecord', traces: 'BareSpan' };

const root = new protobuf.Root();
const TYPES = new Map<string, protobuf.Type>();

function defineType(name: string, given: Fields): void {
  const entries = Object.entries(given).map(([field, [id, type, rule]]) => [field, { id, type, rule }]);
  // Under proto2's rules a value of 0 or '' is told from none, and bad UTF-8 becomes U+FFFD, as OTLP advises.
  const type = protobuf.Type.fromJSON(name, { edition: 'proto2', fields: Object.fromEntries(entries) });
  root.add(type);
  TYPES.set(name, type);
}

for (const [name, fields] of Object.entries(MESSAGES)) defineType(name, fields);
// These are the records without their attributes.
for (const signal of ['logs', 'traces'] as const) {
  const { attributes: _, ...fields } = MESSAGES[RECORD_TYPES[signal]] as Fields;
  defineType(BARE_TYPES[signal], fields);
}

const notProtobuf = (error: unknown): FieldError =>
  new FieldError(undefined, `it is not valid protobuf (${messageOf(error)}).`);

function decode(type: string, bytes: Uint8Array): unknown {
  if (bytes.length > ROW_BYTES_MAX)
    throw new FieldError(undefined, `it takes more than ${byteSize(ROW_BYTES_MAX)}.`);
  try {
    return (TYPES.get(type) as protobuf.Type).decode(bytes);
  } catch (error) {
    throw notProtobuf(error);
  }
}

/** The bytes of each message that is in the field with this number. */
function* listField(message: Uint8Array, number: number): Generator<Uint8Array> {
  const reader = protobuf.Reader.create(message);
  try {
    while (reader.pos < reader.len) {
      const tag = reader.uint32();
      const wireType = tag & 7;
      if (tag >>> 3 === number && wireType === DELIMITED_TYPE) yield reader.bytes();
      else reader.skipType(wireType, 0, tag >>> 3);
    }
  } catch (error) {
    throw notProtobuf(error);
  }
}

function decodeFirst(type: string, message: Uint8Array): unknown {
  const [bytes] = listField(message, 1);
  return bytes && decode(type, bytes);
}

function scanRecord(
  record: Buffer,
  offset: number,
  signal: Signal,
  sink: AttributeSink,
): Message | undefined {
  // This also checks that each field ends within the record.
  const rest = decode(BARE_TYPES[signal], record) as Message;
  const [number] = (MESSAGES[RECORD_TYPES[signal]] as Fields).attributes as Fields[string];
  const reader = protobuf.Reader.create(record);
  try {
    while (reader.pos < reader.len) {
      const tag = reader.uint32();
      if (tag >>> 3 !== number) reader.skipType(tag & 7, 0, tag >>> 3);
      else if ((tag & 7) !== DELIMITED_TYPE || !scanAttribute(reader, offset, sink)) return undefined;
    }
  } catch (error) {
    throw error instanceof FieldError ? error : notProtobuf(error);
  }
  return rest;
}

/** Reads the length of a field that has this tag, and returns where the field ends. It returns -1 for another tag. */
function enterField(reader: protobuf.Reader, tag: number): number {
  return reader.uint32() === tag ? reader.uint32() + reader.pos : -1;
}

/** False unless the KeyValue has its key, its value and nothing else. */
function scanAttribute(reader: protobuf.Reader, offset: number, sink: AttributeSink): boolean {
  const end = reader.uint32() + reader.pos;
  const keyEnd = enterField(reader, TAGS.key);
  if (keyEnd < 0 || keyEnd >= end) return false;
  sink.key(offset + reader.pos, keyEnd - reader.pos);
  reader.pos = keyEnd;
  if (enterField(reader, TAGS.value) !== end) return false;
  const start = reader.pos;
  const tag = reader.buf[reader.pos++];
  if (tag === TAGS.stringValue) {
    const length = reader.uint32();
    if (reader.pos + length !== end) return false;
    sink.text(offset + reader.pos, length);
    reader.pos = end;
  } else if (tag === TAGS.boolValue) sink.value(reader.bool());
  else if (tag === TAGS.doubleValue) sink.value(reader.double());
  else if (tag === TAGS.intValue && end - reader.pos <= SHORT_VARINT_BYTES) sink.value(reader.uint32());
  else {
    sink.value(readValue('', decode('AnyValue', reader.buf.subarray(start, end))));
    reader.pos = end;
  }
  return reader.pos === end;
}

/** At both levels, field 1 is what the members share, and field 2 lists them. */
export const PROTOBUF_ENCODING: Encoding = {
  *listGroups(bytes) {
    for (const ofResource of listField(bytes, 1)) {
      const resource = decodeFirst('Resource', ofResource);
      for (const ofScope of listField(ofResource, 2))
        yield { resource, scope: decodeFirst('Scope', ofScope), records: listField(ofScope, 2) };
    }
  },
  decodeRecord: (record, signal) => decode(RECORD_TYPES[signal], record as Uint8Array),
  scanRecord,
};
