/** Reads and writes `_invoices`, which says what has become of each statement in each of Stripe's modes. */

import { quoteText } from '../../../base/engine/quote.js';
import type { SystemReader } from '../../../db/query/system-reader.js';
import type { Blocks } from '../../../storage/state/entry.js';
import type { State } from '../../../storage/state/state.js';
import { INVOICES_NAMESPACE } from '../../../storage/state/system-namespaces.js';
import { encodeSystemRows } from '../../../storage/state/system-rows.js';
import type { Statement } from '../statements/statement.js';
import { MODES, type Mode } from './records.js';
import type { InvoiceInfo, InvoiceStatus } from './results.js';

export interface InvoiceRow extends InvoiceInfo {
  /** The Stripe customer that it was last offered to. */
  readonly externalId: string | null;
}

export interface InvoiceSelection {
  /** SQL over `statement` and `customer`, which all rows of an invoice share. */
  readonly where?: string;
  readonly statuses?: readonly InvoiceStatus[];
  readonly limit?: number;
}

type Numbered = Pick<Statement, 'number' | 'customer'>;

/** The newest row of each statement. */
export function invoicesSql(mode: Mode, { where = 'true', statuses }: InvoiceSelection): string {
  const newest = `SELECT statement, customer, status, id, url, external_id FROM _invoices WHERE mode = '${mode}' AND ${where} ORDER BY statement, _seq DESC LIMIT 1 BY statement`;
  return `(SELECT * FROM (${newest}) WHERE ${statuses === undefined ? 'true' : `status IN (${statuses.map(quoteText)})`})`;
}

/** In order of statement, a batch at a time. */
export async function* readInvoiceBatches(
  reader: SystemReader,
  mode: Mode,
  selection: InvoiceSelection,
): AsyncGenerator<InvoiceRow[]> {
  const limit = selection.limit === undefined ? '' : ` LIMIT ${selection.limit}`;
  const sql = `SELECT * FROM ${invoicesSql(mode, selection)} ORDER BY statement${limit}`;
  for await (const batch of reader.batches<[number, string, InvoiceStatus, string, string, string]>(sql)) {
    yield batch.map(([statement, customer, status, id, url, externalId]) => ({
      statement,
      customer,
      mode,
      status,
      id: id || null,
      url: url || null,
      externalId: externalId || null,
    }));
  }
}

export async function readInvoices(
  reader: SystemReader,
  mode: Mode,
  selection: InvoiceSelection,
): Promise<InvoiceRow[]> {
  const rows: InvoiceRow[] = [];
  for await (const batch of readInvoiceBatches(reader, mode, selection)) rows.push(...batch);
  return rows;
}

/** By number. */
export async function readInvoicesOf(
  reader: SystemReader,
  mode: Mode,
  statements: readonly Numbered[],
): Promise<Map<number | null, InvoiceRow>> {
  if (statements.length === 0) return new Map();
  // The customers are not needed to find the rows, but the parts are sorted by them.
  const customers = new Set(statements.map(({ customer }) => quoteText(customer)));
  const where = `statement IN (${statements.map(({ number }) => number)}) AND customer IN (${[...customers]})`;
  const rows = await readInvoices(reader, mode, { where });
  return new Map(rows.map((row) => [row.statement, row]));
}

/** Gives each closed statement its `invoice`: the live one, or else that of the test mode. */
export async function withInvoices<Stated extends Numbered>(
  reader: SystemReader,
  state: State,
  statements: readonly Stated[],
): Promise<(Stated & Pick<Statement, 'invoice'>)[]> {
  const byMode: Map<number | null, InvoiceRow>[] = [];
  for (const mode of MODES)
    if (state.stripeModes.has(mode)) byMode.push(await readInvoicesOf(reader, mode, statements));
  return statements.map((statement) => {
    const row = byMode.find((rows) => rows.has(statement.number))?.get(statement.number);
    if (row === undefined) return statement;
    const { mode, status, id, url } = row;
    return { ...statement, invoice: { mode, status, id, url } };
  });
}

export function encodeInvoices(invoices: readonly InvoiceRow[], nowMs: number): Blocks {
  const rows = invoices.map(({ externalId, ...row }) => ({ ...row, external_id: externalId }));
  return encodeSystemRows(INVOICES_NAMESPACE, rows, nowMs);
}
