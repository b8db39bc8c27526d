/** Makes namespaces part of an attachment: creates them, names their slots, and keeps what earlier attachments left. */

import { shown } from '../../base/errors/wording.js';
import { type AnySlot, hasFixedMeaning, isSlot } from '../../base/model/columns.js';
import { isDroppedBy } from '../../base/model/mend-columns.js';
import { isNamespaceName } from '../../base/model/row.js';
import type { Columns } from '../../base/model/schema.js';
import { type SlotSet, slotSetFrom } from '../../base/model/slot-set.js';
import { timeText } from '../../base/model/time.js';
import { requireRoomForNamespaces } from '../../db/ingest/rows-entry.js';
import { requireNoViewNamed } from '../../db/views/visible-views.js';
import type { Metastore } from '../../storage/interfaces.js';
import type { AttachEntry, NamespaceDefinition } from '../../storage/state/entry.js';
import { dropsColumn, erasuresOf } from '../../storage/state/erased-rows.js';
import { findErasedValue } from '../../storage/state/erased-values.js';
import { schemaForWrites, startOfNamespace } from '../../storage/state/namespace-defaults.js';
import type { AttachedErasure, Erasure } from '../../storage/state/records.js';
import { findNamespace, type State } from '../../storage/state/state.js';
import { assignSlots, conflict } from './assign-slots.js';
import type { Mapping } from './definition.js';
import type { AttachedNamespace, Attachment, Target } from './records.js';
import { namespacesOfAttachment, tableNameOf } from './records.js';
import { ATTACHED_NAMESPACES_MAX, tooManyNamespaces } from './survey.js';

export const slotSetOfTargets = (targets: readonly Target[]): SlotSet => slotSetFrom(targets.filter(isSlot));

function requireNoOverlap(attachment: Attachment, former: AttachedNamespace): void {
  const { id, backfilledFromMs = Number.POSITIVE_INFINITY } = former;
  if (former.table !== tableNameOf(attachment) || attachment.cutoverMs <= backfilledFromMs) return;
  const rows = `rows of ${shown(former.table)}`;
  throw conflict(
    id,
    backfilledFromMs === 0
      ? `has all the ${rows} from a backfill, so they would count twice.`
      : `has the ${rows} from ${timeText(backfilledFromMs)} on from a backfill. Give that time as the cut-over.`,
  );
}

/**
 * The namespace's erasures of customers and of values: who was forgotten must not come back with an upstream table. An
 * erasure of a time alone is left out, since it may only have undone an import. `filled` are the slots that the table fills.
 */
function earlierErasures(
  all: readonly Erasure[],
  schema: Columns,
  filled: readonly Target[],
): AttachedErasure[] {
  const drops = all.filter(dropsColumn);
  return all.flatMap((erasure): AttachedErasure[] => {
    const { indexSha256, fromMs, toMs } = erasure;
    const value = dropsColumn(erasure) ? undefined : findErasedValue(erasure, drops, schema);
    if (value === undefined) return indexSha256 === undefined ? [] : [{ indexSha256, fromMs, toMs }];
    const slots = value.slots.filter((slot) => filled.includes(slot));
    return slots.length === 0 ? [] : [{ indexSha256, fromMs, toMs, value: { ...value, slots } }];
  });
}

function withoutRepeats(erasures: readonly AttachedErasure[]): AttachedErasure[] {
  const keyOf = ({ indexSha256, fromMs, toMs, value }: AttachedErasure): string =>
    JSON.stringify([indexSha256, fromMs, toMs, value]);
  return [...new Map(erasures.map((each) => [keyOf(each), each])).values()];
}

/** The table would bring a dropped column's values back. Only a mapping that names the column may ask for that. */
function requireNoDroppedColumn(
  name: string,
  all: readonly Erasure[],
  { columns, mapping }: Attachment,
): void {
  const chosen = (mapping as Mapping).columns ?? {};
  for (const { column: dropped = '' } of all.filter(dropsColumn)) {
    const column = columns.find(
      (each) =>
        !hasFixedMeaning(each.slot as AnySlot) &&
        isDroppedBy(dropped, each.name) &&
        !Object.hasOwn(chosen, each.name),
    );
    if (column !== undefined)
      throw conflict(
        name,
        `has dropped ${shown(column.name)}, and the table would bring its values back. Leave that column out, or give it a type or a slot to keep it.`,
      );
  }
}

/** Makes the entry that stores `attachment`, and adds to it those of these namespaces that it does not have yet. */
export function planAdoption(
  state: State,
  attachment: Attachment,
  names: Iterable<string>,
): Omit<AttachEntry, 'time'> {
  const table = tableNameOf(attachment);
  const definitions: NamespaceDefinition[] = [];
  const usedSlots: [number, SlotSet][] = [];
  const attachedNamespaces: AttachedNamespace[] = [];
  let { nextNamespaceId } = state;
  for (const name of [...names].filter(isNamespaceName).sort()) {
    const existing = findNamespace(state, name);
    const former = state.attachedNamespaces.get(name);
    const kept = former?.namespaceId === existing?.id ? former : undefined;
    if (kept !== undefined) requireNoOverlap(attachment, kept);
    if (former?.attachment === attachment.id) continue;
    if (former?.attachment !== undefined)
      throw conflict(name, `is part of the attachment ${shown(former.attachment)}, and can have only one.`);
    if (former?.isDeleted && former.table === table && attachment.namespace === undefined) {
      attachedNamespaces.push({ ...former, attachment: attachment.id });
      continue;
    }
    // The table's rows count as the oldest, so the purge would take their values in those slots too.
    if (existing?.droppedValues !== undefined)
      throw conflict(name, 'has a dropped column that is not purged yet. Try again after the purge.');
    if (existing === undefined) requireNoViewNamed(state, name);
    const id = existing?.id ?? nextNamespaceId++;
    const erasures = erasuresOf(state, id);
    requireNoDroppedColumn(name, erasures, attachment);
    const { slots, columns, types } = assignSlots(name, schemaForWrites(state, name), attachment.columns);
    const settings = existing === undefined && startOfNamespace(state, name).settings;
    definitions.push({ id, name, ...settings, columns: [...columns], types });
    usedSlots.push([id, slotSetOfTargets(slots)]);
    attachedNamespaces.push({
      id: name,
      namespaceId: id,
      attachment: attachment.id,
      table,
      slots: attachment.columns.every(({ slot }, at) => slot === slots[at]) ? undefined : slots,
      erasures: withoutRepeats([
        // Those by value are found anew, since the table may fill other slots by now.
        ...(kept?.erasures ?? []).filter(({ value }) => value === undefined),
        ...earlierErasures(erasures, { columns, types }, slots),
      ]),
      expired: [],
      backfilledFromMs: kept?.table === table ? kept.backfilledFromMs : undefined,
    });
  }
  requireRoomForNamespaces(state, nextNamespaceId - state.nextNamespaceId);
  const adoptedBefore = namespacesOfAttachment(state, attachment.id).length;
  if (adoptedBefore + attachedNamespaces.length > ATTACHED_NAMESPACES_MAX) throw tooManyNamespaces();
  return { kind: 'attach', definitions, usedSlots, put: { attachments: [attachment], attachedNamespaces } };
}

/** Takes in the namespaces that have turned up in the upstream table since it was attached. */
export async function adoptNew(
  metastore: Metastore,
  tokenId: string,
  { id, serial }: Attachment,
  names: Iterable<string>,
): Promise<void> {
  const valid = [...names].filter(isNamespaceName);
  await metastore.administer(tokenId, (state) => {
    const attachment = state.attachments.get(id);
    const added = valid.filter((name) => state.attachedNamespaces.get(name)?.attachment !== id);
    if (attachment?.serial !== serial || added.length === 0) return undefined;
    const act = { action: 'attachment.extend', target: id, details: { namespaces: added } };
    return { entry: planAdoption(state, attachment, added), acts: [act] };
  });
}
