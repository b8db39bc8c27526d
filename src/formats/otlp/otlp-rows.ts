/** Reads an OTLP request. Each log record or span becomes a row, with its own, its resource's and its scope's attributes. */
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { tooLargeForOneWrite } from '../../base/model/batch.js';
import { FieldError } from '../../base/model/field-error.js';
import type { BatchBuilder } from '../batch-builder.js';
import { readAttributes, readMessage } from './fields.js';
import { OtlpFastPath } from './otlp-fast-path.js';
import { COLUMNS_OF, UID_ATTRIBUTE } from './record-columns.js';
import { makeRow, type Origin, readOrigin } from './row-names.js';
import type { Encoding, Signal } from './signals.js';

/** Each record copies the attributes of its group, so a small body can stand for any number of them. */
const SHARED_ATTRIBUTES_MAX = 20_000_000;

/** A record that cannot be read or stored is a bad row. A fault around the records refuses the whole body. */
export function addOtlp(bytes: Buffer, builder: BatchBuilder, signal: Signal, encoding: Encoding): void {
  const fastPath = new OtlpFastPath(bytes, builder, signal, encoding);
  let row = 0;
  let shared = 0;
  try {
    for (const group of encoding.listGroups(bytes, signal)) {
      let origin: Origin | undefined;
      for (const record of group.records) {
        origin ??= readOrigin(group);
        row++;
        shared += origin.attributeCount;
        if (shared > SHARED_ATTRIBUTES_MAX)
          throw tooLargeForOneWrite(
            `${count(SHARED_ATTRIBUTES_MAX)} attributes of resources and scopes, counted for each record`,
          );
        if (fastPath.tryAdd(record, origin)) continue;
        try {
          const message = readMessage('record', encoding.decodeRecord(record, signal));
          const attributes = readAttributes('attributes', message.attributes);
          builder.add(makeRow(COLUMNS_OF[signal](message, attributes[UID_ATTRIBUTE]), attributes, origin));
        } catch (error) {
          builder.refuse(error, { row });
        }
      }
    }
  } catch (error) {
    if (!(error instanceof FieldError)) throw error;
    const place = error.field === undefined ? '' : ` at ${shown(error.field)}`;
    throw new TallyhouseError('invalid-argument', `The body is not OTLP ${signal}${place}: ${error.reason}`);
  }
}
