import { z } from 'zod';
import type { WriteOptions, WriteResult } from '../../api/index.js';
import { NAMESPACE_WRITE_ROUTE, WRITE_ROUTE } from '../../api/stream-routes.js';
import { splitRoute } from '../../base/contract/route.js';
import { WRITE_RESULT } from '../../base/contract/write-result.js';
import { free } from '../../base/host/memory.js';
import { requireFewValues } from '../../base/jobs/sliced-check.js';
import { atOnce } from '../../base/jobs/slices.js';
import { BODY_BYTES_MAX } from '../../base/model/batch.js';
import { BODY_FORMATS, findFormatByMediaType } from '../../formats/format-table.js';
import { DECIMAL_MARKS } from '../../formats/values/numbers.js';
import { isFromShipper, parseJsonBody, unwrapRows } from '../request.js';
import { type Call, type Route, route } from '../route.js';

const oneOf = <const Value extends string>(
  values: readonly Value[],
): z.ZodOptional<z.ZodEnum<{ [Key in Value]: Key }>> =>
  z.enum(values, `expected ${values.join(' or ')}`).optional();

const WRITE_OPTIONS = z.object({
  on_error: oneOf(['refuse', 'skip']).describe('skip stores the good rows and lists the others.'),
  columns: oneOf(['known', 'auto']).describe('auto makes a column of an unknown key.'),
  format: oneOf(BODY_FORMATS),
  encoding: z.string().optional().describe('Of text, such as windows-1251.'),
  delimiter: z.string().optional().describe('Between the cells of CSV: one character, or tab.'),
  quotes: oneOf(['true', 'false']).describe('false makes every quote in CSV part of its cell.'),
  decimal: oneOf(DECIMAL_MARKS).describe('The decimal mark of numbers in CSV.'),
  timezone: z.string().optional().describe('Of the times in CSV or a log that name no zone.'),
  date_format: z.string().optional().describe('dmy, mdy, ymd, excel, or a pattern such as DD/MM/YYYY HH:mm.'),
  names: z
    .string()
    .optional()
    .describe('Slots or types by name, as JSON: {"path":"blob2","order":"integer"}.'),
  covers: z
    .string()
    .regex(/^\d{1,10}:\d{1,10}$/, 'expected LENGTH:CHECKSUM')
    .optional()
    .describe('LENGTH:CHECKSUM of the source of the rows, to which the Idempotency-Key is then held.'),
});

const WRITE = {
  options: WRITE_OPTIONS,
  headers: { 'Idempotency-Key': 'Makes the whole request count once.' },
  media: {
    'application/x-ndjson': 'A JSON object on each line.',
    'application/json': 'An array of rows.',
    'text/csv': 'A header, then rows.',
    'application/vnd.apache.arrow.stream': 'Arrow IPC.',
    'application/octet-stream': "Tallyhouse's binary batch.",
  },
  answer: WRITE_RESULT,
} as const;

type WriteCall = Call<z.input<typeof WRITE_OPTIONS>, unknown>;

function readWriteOptions({ options, header }: WriteCall): WriteOptions {
  const type = header('content-type')?.split(';')[0]?.trim().toLowerCase() ?? '';
  const [length = 0, checksum] = options.covers?.split(':').map(Number) ?? [];
  return {
    names:
      options.names === undefined
        ? undefined
        : (requireFewValues(
            atOnce(parseJsonBody(Buffer.from(options.names))),
            'names',
          ) as WriteOptions['names']),
    covers: checksum === undefined ? undefined : { length, checksum },
    onError: options.on_error,
    columns: options.columns,
    format: options.format ?? findFormatByMediaType(type),
    encoding: options.encoding,
    delimiter: options.delimiter,
    quotes: options.quotes === undefined ? undefined : options.quotes === 'true',
    decimal: options.decimal,
    timezone: options.timezone,
    dateFormat: options.date_format,
    idempotencyKey: header('idempotency-key'),
    isFromShipper: isFromShipper(header),
    givesBytes: true,
  };
}

async function write(call: WriteCall, namespace?: string): Promise<WriteResult> {
  const body = await call.body(BODY_BYTES_MAX);
  const options = readWriteOptions(call);
  const rows = unwrapRows(body);
  const result = await (namespace === undefined
    ? call.session.write(rows, options)
    : call.session.write(namespace, rows, options));
  // The body is not freed after a failure, since it may still be forwarded to the leader.
  free([body]);
  return result;
}

export const EVENT_ROUTES: readonly Route[] = [
  route({
    ...WRITE,
    ...splitRoute(NAMESPACE_WRITE_ROUTE),
    name: 'writeToNamespace',
    summary: 'Stores events, all or nothing. The first write creates the namespace.',
    handle: (call) => write(call, call.at('namespace')),
  }),
  route({
    ...WRITE,
    ...splitRoute(WRITE_ROUTE),
    name: 'write',
    summary: 'Stores events that each name their namespace, all or nothing.',
    handle: (call) => write(call),
  }),
];
