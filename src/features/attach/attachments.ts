import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { isNamespaceName } from '../../base/model/row.js';
import { timeText } from '../../base/model/time.js';
import { isSameRecord, requireName, requireRecord, requireRoom } from '../../db/access/named-records.js';
import type { Decide, Decision } from '../../storage/decision.js';
import { recording, stateAfter } from '../../storage/decision.js';
import type { AttachedNamespace, Attachment } from '../../storage/state/attachments.js';
import { namespacesOfAttachment, tableNameOf } from '../../storage/state/attachments.js';
import type { State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import { adoptionOf } from './adoption.js';
import type { AttachmentDefinition, CheckedDefinition } from './definition.js';
import { checkedDefinition } from './definition.js';
import type { AttachmentInfo, AttachResult } from './results.js';
import { mapTable, rowsByName } from './survey.js';
import { OldServerError } from './upstream/old-request.js';
import type { Ask } from './upstream/old-servers.js';

const ATTACHMENTS_MAX = 1000;
const INVALID_NAMES_LISTED_MAX = 20;

export interface AttachOptions {
  /** Only says what would be attached. */
  readonly dryRun?: boolean;
  readonly signal?: AbortSignal;
}

export const requireAttachment = ({ attachments }: State, name: string): Attachment =>
  requireRecord(attachments, 'attachment', name);

export function infoOfAttachment(state: State, attachment: Attachment): AttachmentInfo {
  const { id: name, server, cutoverMs, columns, leftOutColumns, backfilledRows } = attachment;
  return {
    ...{ name, server, table: tableNameOf(attachment) },
    cutover: cutoverMs === 0 ? null : timeText(cutoverMs),
    attachedAt: timeText(attachment.attachedAt),
    namespaces: namespacesOfAttachment(state, name).flatMap(({ id, isDeleted }) => (isDeleted ? [] : id)),
    columns: columns.map(({ isPinned: _, ...column }) => column),
    ...{ leftOutColumns, backfilledRows },
  };
}

/** The server and the credentials may change at any time, and the cut-over until a backfill has moved it. */
function changed(old: Attachment, { place, cutoverMs, mapping }: CheckedDefinition): Attachment {
  const refusal = (what: string): TallyhouseError =>
    new TallyhouseError('conflict', `The attachment ${shown(old.id)} ${what}`);
  if (tableNameOf(old) !== tableNameOf(place) || !isSameRecord(old.mapping, mapping))
    throw refusal('has another table or mapping. Detach it first, or choose another name.');
  if (cutoverMs === old.givenCutoverMs || cutoverMs === old.cutoverMs) return { ...old, ...place };
  if (old.cutoverMs !== old.givenCutoverMs)
    throw refusal(`has a backfill behind it, so its cut-over must stay ${timeText(old.givenCutoverMs)}.`);
  return { ...old, ...place, givenCutoverMs: cutoverMs, cutoverMs };
}

function asBadArgument(error: unknown): never {
  throw error instanceof OldServerError && error.isRefusal
    ? new TallyhouseError('invalid-argument', error.message)
    : error;
}

export async function attach(
  store: Store,
  ask: Ask,
  tokenId: string,
  name: string,
  definition: AttachmentDefinition,
  dryRun: boolean,
): Promise<AttachResult> {
  requireName(name);
  const checked = checkedDefinition(definition);
  const { place, cutoverMs, mapping } = checked;
  const known = store.applied.attachments.get(name);
  const table = known ? changed(known, checked) : await mapTable(ask, place, mapping).catch(asBadArgument);
  const found = await rowsByName(ask, table, [[0, cutoverMs]]).catch(asBadArgument);
  const decide = (state: State, attachedAt: number): Decision => {
    requireRoom(state.attachments, 'attachment', name, ATTACHMENTS_MAX);
    const old = state.attachments.get(name);
    const attachment = old
      ? changed(old, checked)
      : {
          ...table,
          ...{ id: name, serial: state.appliedIndex + 1, attachedAt, mapping },
          ...{ givenCutoverMs: cutoverMs, cutoverMs, backfilledRows: 0, settledRows: [] },
        };
    const details = {
      server: place.server,
      table: tableNameOf(place),
      cutover: timeText(cutoverMs),
      ...mapping,
    };
    const act = { action: old ? 'attachment.change' : 'attachment.create', target: name, details };
    return { entry: adoptionOf(state, attachment, found.keys()), acts: [act] };
  };
  const time = store.workshop.host.clock.now();
  const after = dryRun
    ? stateAfter(store.applied, decide(store.applied, time), time)
    : await store.administer(tokenId, decide);
  const invalid = [...found.keys()].filter((each) => !isNamespaceName(each)).sort();
  const rowsOf = (names: Iterable<string>): number =>
    [...names].reduce((sum, each) => sum + (found.get(each) ?? 0), 0);
  return {
    ...infoOfAttachment(after, requireAttachment(after, name)),
    rows: rowsOf(found.keys()),
    invalidRows: rowsOf(invalid),
    invalidNames: invalid.slice(0, INVALID_NAMES_LISTED_MAX),
  };
}

/** Backfilled rows stay, and so does what another attachment of the table must know. */
export function detachment(name: string): Decide {
  return (state) => {
    const attachment = requireAttachment(state, name);
    const { cutoverMs, givenCutoverMs } = attachment;
    const detached = namespacesOfAttachment(state, name).map(
      (each): AttachedNamespace => ({
        ...each,
        ...{ attachment: undefined, slots: undefined, expired: [] },
        backfilledFromMs: cutoverMs < givenCutoverMs ? cutoverMs : each.backfilledFromMs,
      }),
    );
    const matters = ({ erasures, isDeleted, backfilledFromMs }: AttachedNamespace): boolean =>
      erasures.length > 0 || isDeleted === true || backfilledFromMs !== undefined;
    const forgotten = detached.filter((each) => !matters(each)).map(({ id }) => id);
    return recording(
      {
        put: { attachedNamespaces: detached.filter(matters) },
        remove: { attachments: [name], attachedNamespaces: forgotten },
      },
      {
        action: 'attachment.delete',
        target: name,
        details: { cutover: infoOfAttachment(state, attachment).cutover },
      },
    );
  };
}
