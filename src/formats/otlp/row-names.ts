/** Puts a record's own columns, its attributes and those of its group into one row, each under a name of its own. */
import { isReservedName, needsOtherName } from '../../base/model/columns.js';
import { textOfValue } from '../../base/model/fit-value.js';
import { newRowObject } from '../../base/model/row-reader.js';
import { readAttributes, readMessage, readText } from './fields.js';
import type { Message, RecordGroup } from './signals.js';

/** What the records of a group have in common. */
export interface Origin {
  readonly columns: Message;
  readonly resource: Message;
  readonly scope: Message;
  /** Of the resource and the scope together. */
  readonly attributeCount: number;
}

export function readOrigin(group: Omit<RecordGroup, 'records'>): Origin {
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

export function makeRow(own: Message, attributes: Message, { columns, resource, scope }: Origin): Message {
  const row = Object.assign(newRowObject(), own, columns);
  for (const key in attributes) row[nameAttribute(row, key, 'attributes')] = attributes[key];
  for (const key in resource) row[nameAttribute(row, key, 'resource')] = resource[key];
  for (const key in scope) row[nameAttribute(row, key, 'scope')] = scope[key];
  return row;
}

/** An attribute whose name is built in, or taken in the row, gets its owner's in front, as in `resource.name`. */
export function nameAttribute(row: Message, key: string, owner: string): string {
  let name = key;
  if (key === '' || (isReservedName(key) && !needsOtherName(key))) name = `${owner}.${name}`;
  while (name in row) name = `${owner}.${name}`;
  return name;
}
