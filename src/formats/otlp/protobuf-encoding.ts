/** Decodes one record at a time, since a few bytes of protobuf can stand for a large object. */
import protobuf from 'protobufjs/light.js';
import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { ROW_BYTES_MAX } from '../../base/model/row.js';
import type { Encoding } from './signals.js';

const DELIMITED_TYPE = 2;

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

const root = new protobuf.Root();
for (const [name, given] of Object.entries(MESSAGES)) {
  const entries = Object.entries(given).map(([field, [id, type, rule]]) => [field, { id, type, rule }]);
  // Under proto2's rules a value of 0 or '' is told from none, and bad UTF-8 becomes U+FFFD, as OTLP advises.
  root.add(protobuf.Type.fromJSON(name, { edition: 'proto2', fields: Object.fromEntries(entries) }));
}

const notProtobuf = (error: unknown): FieldError =>
  new FieldError(undefined, `it is not valid protobuf (${messageOf(error)}).`);

function decode(type: string, bytes: Uint8Array): unknown {
  if (bytes.length > ROW_BYTES_MAX)
    throw new FieldError(undefined, `it takes more than ${byteSize(ROW_BYTES_MAX)}.`);
  try {
    return root.lookupType(type).decode(bytes);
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

/** At both levels, field 1 is what the members share, and field 2 lists them. */
export const PROTOBUF_ENCODING: Encoding = {
  *listGroups(bytes) {
    for (const ofResource of listField(bytes, 1)) {
      const resource = decodeFirst('Resource', ofResource);
      for (const ofScope of listField(ofResource, 2))
        yield { resource, scope: decodeFirst('Scope', ofScope), records: listField(ofScope, 2) };
    }
  },
  decodeRecord: (record, signal) => decode(signal === 'logs' ? 'LogRecord' : 'Span', record as Uint8Array),
};
