/**
 * A restore forgets which statements were skipped after the backup. Those have been billed by hand or waived, so they must
 * not go to Stripe unasked. Only a statement that was set aside can have been skipped, and so each such joins the backlog.
 */

import type { SystemReader } from '../../../db/query/system-reader.js';
import type { StoreWith } from '../../../storage/interfaces.js';
import { ZERO } from '../decimal.js';
import type { ClosedStatement } from '../statements/statement-rows.js';
import { type InvoiceRow, readInvoices, readInvoicesOf } from './invoice-rows.js';
import { currentModeOf, type Mode } from './records.js';
import type { InvoiceStatus } from './results.js';
import { countSetAside, saveInvoices } from './stripe-channel.js';

type Store = StoreWith<'env' | 'metastore'>;

/** These go to Stripe by themselves, once their customer is mended. */
const PENDING: readonly InvoiceStatus[] = ['waiting', 'refused'];

/** Undefined for a statement that may go as any other. Its `invoice` is as it was when the copy was made, if it has one. */
function findStatus(statement: ClosedStatement, mode: Mode): InvoiceStatus | undefined {
  const { invoice, externalId, invoicing, total } = statement;
  const known = invoice?.mode === mode ? invoice.status : undefined;
  if (known === 'skipped' || known === 'backlog') return known;
  if (known !== undefined) return PENDING.includes(known) ? 'backlog' : undefined;
  return externalId === null && invoicing?.collection !== 'none' && !ZERO.eq(total) ? 'backlog' : undefined;
}

/** Keeps from Stripe those of the statements that an admin has given back which were skipped, or may have been. */
export async function setAsideGivenBack(
  store: Store,
  reader: SystemReader,
  tokenId: string,
  given: readonly ClosedStatement[],
): Promise<void> {
  const mode = currentModeOf(store.metastore.applied)?.id;
  if (mode === undefined) return;
  const stored = await readInvoicesOf(reader, mode, given);
  const rows = given.flatMap((statement): InvoiceRow[] => {
    const { number, customer, externalId } = statement;
    const status = findStatus(statement, mode);
    const row = stored.get(number);
    const isOpen = row === undefined || [...PENDING, 'backlog'].includes(row.status);
    if (status === undefined || !isOpen) return [];
    return [{ statement: number, customer, mode, id: null, url: null, externalId, ...row, status }];
  });
  await saveInvoices(store, tokenId, rows);
}

/** The same for the statements that were pending at the backup. */
export async function setAsidePending(store: Store, reader: SystemReader, tokenId: string): Promise<void> {
  const mode = currentModeOf(store.metastore.applied)?.id;
  if (mode === undefined) return;
  const pending = await readInvoices(reader, mode, { statuses: PENDING });
  await saveInvoices(
    store,
    tokenId,
    pending.map((row) => ({ ...row, status: 'backlog' })),
  );
  await countSetAside(store, reader, mode);
}
