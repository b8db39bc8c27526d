import { FieldError } from '../../base/model/field-error.js';
import { parseJson } from '../json/parse-json.js';
import { readList, readMessage } from './fields.js';
import { cutOutRecords, scanJsonRecord, takeCutList } from './json-records.js';
import { type Encoding, SIGNALS } from './signals.js';

export const JSON_ENCODING: Encoding = {
  *listGroups(bytes, signal) {
    const { resources, scopes, records } = SIGNALS[signal];
    const { text, lists } = cutOutRecords(bytes, records);
    const request = readMessage('request', text.trim() === '' ? null : parseJson(text));
    // Unknown fields must be ignored. But a body with nothing else would be answered as stored, and be lost.
    if (!Object.hasOwn(request, resources) && Object.keys(request).length > 0)
      throw new FieldError(resources, 'the request does not have it.');
    for (const ofResource of readList(resources, request[resources])) {
      const { resource, [scopes]: ofScopes } = readMessage(resources, ofResource);
      for (const ofScope of readList(scopes, ofScopes)) {
        const { scope, [records]: list } = readMessage(scopes, ofScope);
        yield { resource, scope, records: takeCutList(lists, list) ?? readList(records, list) };
      }
    }
  },
  decodeRecord: (record) => (Buffer.isBuffer(record) ? parseJson(record.toString()) : record),
  scanRecord: (record, offset, _, sink) => scanJsonRecord(record, offset, sink),
};
