/** Reads an OTLP request. Each log record or span becomes a row, with its own, its resource's and its scope's attributes. */
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { tooLargeForOneWrite } from '../../base/model/batch.js';
import { isReservedName, needsOtherName } from '../../base/model/columns.js';
import { FieldError } from '../../base/model/field-error.js';
import { textOfValue } from '../../base/model/fit-value.js';
import { newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder } from '../batch-builder.js';
import { readAttributes, readMessage, readText } from './fields.js';
import { COLUMNS_OF } from './record-columns.js';
import type { Encoding, Message, RecordGroup, Signal } from './signals.js';

/** Each record copies the attributes of its group, so a small body can stand for any number of them. */
const SHARED_ATTRIBUTES_MAX = 20_000_000;

/** What the records of a group have in common. */
interface Origin {
  readonly columns: Message;
  readonly resource: Message;
  readonly scope: Message;
  /** Of the resource and the scope together. */
  readonly attributeCount: number;
}

/** A record that cannot be read or stored is a bad row. A fault around the records refuses the whole body. */
export function addOtlp(bytes: Buffer, builder: BatchBuilder, signal: Signal, encoding: Encoding): void {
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
        try {
          builder.add(makeRow(signal, readMessage('record', encoding.decodeRecord(record, signal)), origin));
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

function readOrigin(group: RecordGroup): Origin {
  const resource = readAttributes('resource.attributes', readMessage('resource', group.resource).attributes);
  const { name, version, attributes } = readMessage('scope', group.scope);
  const scope = readAttributes('scope.attributes', attributes);
  const service = resource['service.name'] ?? undefined;
  return {
    columns: {
      index1: service === undefined ? undefined : textOfValue('service.name', service),
      scope_name: readText('scope.name', name) ?? '',
      scope_version: readText('scope.version', version) ?? '',
    },
    resource,
    scope,
    attributeCount: Object.keys(resource).length + Object.keys(scope).length,
  };
}

function makeRow(signal: Signal, record: Message, { columns, resource, scope }: Origin): Message {
  const attributes = readAttributes('attributes', record.attributes);
  const row = Object.assign(newRowObject(), COLUMNS_OF[signal](record, attributes), columns);
  addAttributes(row, attributes, 'attributes');
  addAttributes(row, resource, 'resource');
  addAttributes(row, scope, 'scope');
  return row;
}

/** An attribute whose name is taken or built in gets its owner's in front, as in `resource.name`. */
function addAttributes(row: Record<string, unknown>, attributes: Message, owner: string): void {
  for (const key in attributes) {
    let name = key;
    if (key === '' || (isReservedName(key) && !needsOtherName(key))) name = `${owner}.${name}`;
    while (name in row) name = `${owner}.${name}`;
    row[name] = attributes[key];
  }
}
