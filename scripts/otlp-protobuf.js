// Writes OTLP's protobuf from its JSON, for the tests and the benchmark. It knows only the fields that they use.
import protobuf from 'protobufjs/minimal.js';

/** Each field's number, and the writer's method for it or the fields of its message. */
const ANY_VALUE = {
  stringValue: [1, 'string'],
  boolValue: [2, 'bool'],
  intValue: [3, 'int64'],
  doubleValue: [4, 'double'],
};
const KEY_VALUE = { key: [1, 'string'], value: [2, ANY_VALUE] };
Object.assign(ANY_VALUE, {
  arrayValue: [5, { values: [1, ANY_VALUE] }],
  kvlistValue: [6, { values: [1, KEY_VALUE] }],
});
const LOG_RECORD = {
  timeUnixNano: [1, 'fixed64'],
  severityText: [3, 'string'],
  body: [5, ANY_VALUE],
  attributes: [6, KEY_VALUE],
  traceId: [9, 'bytes'],
  spanId: [10, 'bytes'],
};
const SPAN = {
  traceId: [1, 'bytes'],
  spanId: [2, 'bytes'],
  name: [5, 'string'],
  kind: [6, 'int32'],
  startTimeUnixNano: [7, 'fixed64'],
  endTimeUnixNano: [8, 'fixed64'],
  attributes: [9, KEY_VALUE],
  events: [11, { attributes: [3, KEY_VALUE] }],
};
const RESOURCE_FIELD = [1, { attributes: [1, KEY_VALUE] }];
const REQUEST = {
  resourceLogs: [1, { resource: RESOURCE_FIELD, scopeLogs: [2, { logRecords: [2, LOG_RECORD] }] }],
  resourceSpans: [1, { resource: RESOURCE_FIELD, scopeSpans: [2, { spans: [2, SPAN] }] }],
};
const WIRE_TYPES = { bool: 0, int32: 0, int64: 0, fixed64: 1, double: 1 };

function encode(message, fields, writer = protobuf.Writer.create()) {
  for (const [name, given] of Object.entries(message)) {
    const [number, type] = fields[name];
    for (const value of [given].flat()) {
      writer.uint32((number << 3) | (WIRE_TYPES[type] ?? 2));
      if (typeof type === 'object') encode(value, type, writer.fork()).ldelim();
      else writer[type](type === 'bytes' ? Buffer.from(value, 'hex') : value);
    }
  }
  return writer;
}

export const encodeOtlp = (request) => Buffer.from(encode(request, REQUEST).finish());
