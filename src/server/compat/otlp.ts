/** OpenTelemetry's protocol over HTTP. A request is JSON or protobuf, and its answer is the same. */
import protobuf from 'protobufjs/minimal.js';
import type { Actor } from '../../api/access.js';
import type { WriteResult } from '../../api/index.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { isNamespaceName } from '../../base/model/row.js';
import { SIGNALS, type Signal } from '../../formats/otlp/signals.js';
import type { Refuse } from '../problems.js';
import type { Answer, Request } from '../request.js';
import { citeSkippedRows } from './skipped-rows.js';

/** The OpenTelemetry Collector takes as much. */
const OTLP_BYTES_MAX = 20 * 1024 * 1024;
const DEFAULT_NAMESPACES: Readonly<Record<Signal, string>> = { logs: 'otel_logs', traces: 'otel_spans' };
const JSON_TYPE = { 'content-type': 'application/json' };
const PROTOBUF_TYPE = { 'content-type': 'application/x-protobuf' };

export const OTLP_SIGNALS = Object.keys(SIGNALS) as Signal[];

const isProtobuf = (header: Request['header']): boolean => /protobuf/i.test(header('content-type') ?? '');
const varintTag = (number: number): number => number << 3;
const bytesTag = (number: number): number => (number << 3) | 2;

function chooseNamespace({ admin, write }: Actor, signal: Signal): string {
  const [only = '', other] = new Set(write);
  return !admin && other === undefined && isNamespaceName(only) ? only : DEFAULT_NAMESPACES[signal];
}

/** Answers once the good records are synced. The others make it a partial success. */
export async function answerOtlp({ session, header, body }: Request, signal: Signal): Promise<Answer> {
  const actor = session.actor();
  const written = await session.write(chooseNamespace(actor, signal), await body(OTLP_BYTES_MAX), {
    format: isProtobuf(header) ? 'binary' : 'json',
    protocol: signal,
    columns: actor.index === undefined ? 'auto' : 'known',
    onError: 'skip',
    givesBytes: true,
  });
  return isProtobuf(header)
    ? { headers: PROTOBUF_TYPE, body: successAsProtobuf(written, signal) }
    : { headers: JSON_TYPE, body: successAsJson(written, signal) };
}

/** As bytes, or a charset would be added to the type, and some exporters compare it exactly. */
function successAsJson({ skipped, errors }: WriteResult, signal: Signal): Buffer {
  const { rejected, noun } = SIGNALS[signal];
  const partialSuccess = { [rejected]: String(skipped), errorMessage: citeSkippedRows(noun, errors) };
  return Buffer.from(JSON.stringify(skipped ? { partialSuccess } : {}));
}

function successAsProtobuf({ skipped, errors }: WriteResult, signal: Signal): Buffer {
  const writer = protobuf.Writer.create();
  if (skipped) {
    const message = citeSkippedRows(SIGNALS[signal].noun, errors);
    writer.uint32(bytesTag(1)).fork();
    writer.uint32(varintTag(1)).uint32(skipped).uint32(bytesTag(2)).string(message).ldelim();
  }
  return Buffer.from(writer.finish());
}

export function refuseMetrics(): never {
  throw new TallyhouseError(
    'not-found',
    'OTLP metrics are not stored, only logs and traces. Set OTEL_METRICS_EXPORTER=none.',
  );
}

/** With a Status message. An exporter drops its records after a 507, and keeps them to try again after a 503. */
export const refuseAsOtlp: Refuse = ({ message }, given, header) => {
  const status = given === 507 ? 503 : given;
  if (!isProtobuf(header)) return { status, headers: JSON_TYPE, body: JSON.stringify({ message }) };
  const body = protobuf.Writer.create().uint32(bytesTag(2)).string(message).finish();
  return { status, headers: PROTOBUF_TYPE, body: Buffer.from(body) };
};
