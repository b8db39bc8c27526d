import { isUntrusted, mayWrite } from '../../../api/access.js';
import type { Session } from '../../../api/session.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { BLOB_SLOTS } from '../../../base/model/columns.js';
import { outOfScope } from '../../../base/model/globs.js';
import { isNamespaceName } from '../../../base/model/row.js';

/** The namespace that an admin's token uses. */
export const DEFAULT_NAMESPACE = 'usage';
/** The columns that hold a CloudEvent, beside its subject, its time and its id. */
const EVENT_COLUMNS = ['type', 'source', 'id', 'data'];

export function namespaceOf(session: Session): string {
  const { admin, read, write } = session.actor();
  const [only = '', other] = new Set(admin ? [DEFAULT_NAMESPACE] : [...read, ...write]);
  if (other === undefined && isNamespaceName(only)) return only;
  throw new TallyhouseError(
    'forbidden',
    "OpenMeter's routes need a token for exactly one namespace, without a pattern.",
  );
}

/** Creates the token's namespace, and names free slots of it, as its first write with `columns=auto` would. */
export async function prepareNamespace(session: Session, name: string): Promise<void> {
  if (!mayWrite(session.actor(), name)) throw outOfScope('write', name);
  const { columns = {}, usedSlots = [] } = (await session.asAdmin().namespace(name)) ?? {};
  const missing = EVENT_COLUMNS.filter((column) => !Object.hasOwn(columns, column));
  if (missing.length === 0) return;
  if (isUntrusted(session.actor())) {
    const message = `A token for one index1 may not add columns, and ${shown(name)} has none for CloudEvents yet. Make a meter first.`;
    throw new TallyhouseError('forbidden', message);
  }
  const free = BLOB_SLOTS.filter(
    (slot) => !usedSlots.includes(slot) && !Object.values(columns).includes(slot),
  );
  if (free.length < missing.length)
    throw new TallyhouseError('conflict', `${shown(name)} has no free text slots for ${missing.join(', ')}.`);
  await session.asAdmin().configure(name, {
    columns: Object.fromEntries(missing.map((column, at) => [column, free[at] as string])),
  });
}
