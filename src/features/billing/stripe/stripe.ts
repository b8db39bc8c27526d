/**
 * Makes one Stripe invoice of a closed statement, however often it is called and wherever a call was cut off.
 *
 * Stripe holds the only record of progress: the invoice and its items carry metadata, and each call lists them and
 * does what is missing. Idempotency keys cover what a list cannot show yet, a request still under way. The invoice
 * stays a draft that Stripe leaves alone until its subtotal has been checked.
 */
import { createHash } from 'node:crypto';
import type Stripe from 'stripe';
import { messageOf } from '../../../base/errors/tallyhouse-error.js';
import { count, printable } from '../../../base/errors/wording.js';
import { onAbort } from '../../../base/host/on-abort.js';
import { Decimal, decimalsIn } from '../decimal.js';
import { decimalsOf, isCurrency } from '../plans/currencies.js';
import type { Statement, StatementLine } from '../statements/statement.js';

/** Stripe's limit for one invoice. */
const ITEMS_MAX = 250;
/** Twelve digits: the most that Stripe charges by any means of payment. */
const AMOUNT_MAX = 999_999_999_999;
const TEXT_LENGTH_MAX = 500;
const PAGE_LENGTH = 100;
const LISTED_MAX = 10_000;
/** How many idempotency keys one step may use up. Stripe remembers each for a day. */
const KEYS_MAX = 50;
const REQUEST_MS_MAX = 30_000;

/**
 * Where Stripe's amounts are not in ISO's minor units. It wants whole ISK and UGX in hundredths, has no fractions
 * of MGA, and names no unit for IQD and LYD. HUF and TWD differ only in payouts, not in charges.
 */
const STRIPE_DECIMALS: ReadonlyMap<string, number | undefined> = new Map([
  ['ISK', 2],
  ['UGX', 2],
  ['MGA', 0],
  ['IQD', undefined],
  ['LYD', undefined],
]);

export interface StripeAccount {
  /** A secret or restricted API key. */
  readonly key: string;
  /** Another origin than Stripe's, such as a stand-in's. */
  readonly url?: string;
}

/** Its message is safe to store and show. It has no `cause`, since Stripe's own errors may quote the API key. */
class StripeFailure extends Error {
  override readonly name = 'StripeFailure';
  /** True if a retry will fail until somebody changes something. A retry is never harmful. */
  readonly isPermanent: boolean;

  constructor(message: string, isPermanent: boolean) {
    super(message);
    this.isPermanent = isPermanent;
  }
}

const permanent = (message: string): StripeFailure => new StripeFailure(message, true);
const hashOf = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex');
const shortened = (text: string): string =>
  (text.length > TEXT_LENGTH_MAX ? `${text.slice(0, TEXT_LENGTH_MAX - 1)}…` : text).toWellFormed();

type InvoiceItem = Required<Pick<Stripe.InvoiceItemCreateParams, 'amount' | 'description' | 'period'>>;

/** The invoice that a statement should become. */
interface WantedInvoice {
  readonly customer: string;
  readonly currency: string;
  readonly items: readonly InvoiceItem[];
  readonly subtotal: number;
  /** Invoices at Stripe are recognised by these, so neither their names nor their values may ever change. */
  readonly metadata: Readonly<
    Record<'tallyhouse_store' | 'tallyhouse_statement' | 'tallyhouse_digest' | 'tallyhouse_period', string>
  >;
}

/** Stripe counts in units of this many decimals. Where they are 3, it charges only amounts that end in 0. */
function stripeDecimalsOf(currency: string): number | undefined {
  if (STRIPE_DECIMALS.has(currency)) return STRIPE_DECIMALS.get(currency);
  return isCurrency(currency) ? decimalsOf(currency) : undefined;
}

function minorUnits(amount: string, currency: string): number {
  const decimals = stripeDecimalsOf(currency);
  if (decimals === undefined) throw permanent(`Stripe has no unit for ${currency}.`);
  const units = new Decimal(amount).times(10 ** decimals);
  if (decimalsIn(units) > 0)
    throw permanent(
      `Stripe takes ${currency} with ${count(decimals, 'decimal')}, so it cannot bill ${amount} exactly.`,
    );
  if (units.abs().gt(AMOUNT_MAX)) throw permanent(`${amount} ${currency} is more than Stripe can bill.`);
  return units.toNumber();
}

/** One item for each line. Lines past Stripe's limit are summed into the last item. */
function toInvoiceItems(statement: Statement): InvoiceItem[] {
  const toItem = ({ description, quantity, amount, adjusts }: StatementLine): InvoiceItem => {
    const { periodStart, periodEnd } = adjusts ?? statement;
    const seconds = (time: string): number => Math.floor(Date.parse(time) / 1000);
    return {
      amount: minorUnits(amount, statement.currency),
      // Stripe would multiply a quantity by a unit price, which tiers do not have.
      description: shortened(quantity === undefined || adjusts ? description : `${description}: ${quantity}`),
      // Stripe includes a period's end.
      period: { start: seconds(periodStart), end: Math.max(seconds(periodStart), seconds(periodEnd) - 1) },
    };
  };
  if (statement.lines.length <= ITEMS_MAX) return statement.lines.map(toItem);
  const rest = statement.lines.slice(ITEMS_MAX - 1);
  const folded: StatementLine = {
    kind: 'charge',
    description: `${count(rest.length, 'more line')} of statement ${statement.number}`,
    amount: rest.reduce((sum, { amount }) => sum.plus(amount), new Decimal(0)).toFixed(),
  };
  return [...statement.lines.slice(0, ITEMS_MAX - 1), folded].map(toItem);
}

function describeInvoice(storeId: string, statement: Statement): WantedInvoice {
  const { number, customer, externalId, currency, periodStart, total } = statement;
  if (number === null || statement.status !== 'closed')
    throw permanent('A draft cannot be handed to Stripe.');
  if (!externalId) throw permanent('The statement has no external id to name its Stripe customer.');
  const subtotal = minorUnits(total, currency);
  if (stripeDecimalsOf(currency) === 3 && subtotal > 0 && subtotal % 10 !== 0)
    throw permanent(`Stripe charges ${currency} in steps of 0.010, so it cannot bill ${total} exactly.`);
  const metadata = {
    tallyhouse_store: storeId,
    tallyhouse_statement: String(number),
    tallyhouse_digest: hashOf(customer, Date.parse(periodStart), currency, subtotal).slice(0, 32),
    // A statement of adjustments alone has the period that it adjusts, which is billed already.
    tallyhouse_period: hashOf(
      customer,
      periodStart,
      statement.lines.every(({ adjusts }) => adjusts) && number,
    ).slice(0, 32),
  };
  return {
    customer: externalId,
    currency: currency.toLowerCase(),
    items: toInvoiceItems(statement),
    subtotal,
    metadata,
  };
}

function parseOrigin(text: string): Pick<Stripe.StripeConfig, 'protocol' | 'host' | 'port'> {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`)
    throw permanent('The URL for Stripe must be an origin alone, such as "http://127.0.0.1:12111".');
  const isSecure = url.protocol === 'https:';
  return {
    protocol: isSecure ? 'https' : 'http',
    host: url.hostname,
    port: url.port || (isSecure ? 443 : 80),
  };
}

async function createClient({ key, url }: StripeAccount, signal: AbortSignal): Promise<Stripe> {
  if (!/^[!-~]+$/.test(key))
    throw permanent('The Stripe key is empty, or has spaces or other stray characters.');
  const origin = url === undefined ? {} : parseOrigin(url);
  // The SDK is large, and most stores never need it.
  const { default: Client } = await import('stripe');
  // The SDK's requests take no abort signal, so its `fetch` adds ours.
  const cancellable: typeof fetch = (input, init) =>
    fetch(input, { ...init, redirect: 'error', signal: AbortSignal.any([signal, init?.signal ?? signal]) });
  const httpClient = Client.createFetchHttpClient(cancellable);
  return new Client(key, {
    ...origin,
    httpClient,
    telemetry: false,
    maxNetworkRetries: 0,
    timeout: REQUEST_MS_MAX,
  });
}

/** What the SDK tells of an answer. An error in connecting has neither field. */
interface Answer {
  readonly statusCode?: number;
  readonly headers?: Readonly<Record<string, string | undefined>>;
}

const isReplay = ({ headers }: Answer): boolean => headers?.['idempotent-replayed'] === 'true';

/** The SDK takes any JSON without an `error` field for success, even a proxy's 502. */
function requireSuccess<Result>(result: Stripe.Response<Result>): Stripe.Response<Result> {
  const { statusCode } = result.lastResponse;
  if (statusCode >= 300) throw new StripeFailure(`Stripe answered ${statusCode}.`, false);
  return result;
}

async function listAll<Entry>(pages: AsyncIterable<Entry>, noun: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const entry of pages) {
    if (entries.push(entry) > LISTED_MAX)
      throw permanent(`The Stripe customer has over ${count(LISTED_MAX, noun)}.`);
  }
  return entries;
}

/**
 * Sends a request that must take effect only once. `step` identifies it, and gives its idempotency keys.
 *
 * Stripe replays its first answer to a key, even a 500. So after a replayed failure, or a replayed result that
 * `isGone` says was deleted, the next key is tried. All callers try the same keys in the same order, so only one
 * of them succeeds anew.
 */
async function sendOnce<Result>(
  step: readonly unknown[],
  send: (options: Stripe.RequestOptions) => Promise<Stripe.Response<Result>>,
  isGone?: (replayed: Result) => Promise<boolean>,
): Promise<Result> {
  for (let turn = 0; turn < KEYS_MAX; turn++) {
    try {
      const result = requireSuccess(await send({ idempotencyKey: `tallyhouse-${hashOf(...step)}-${turn}` }));
      if (!(isReplay(result.lastResponse) && (await isGone?.(result)))) return result;
    } catch (error) {
      if (!isReplay(error as Answer)) throw error;
    }
  }
  throw new StripeFailure(`Stripe has failed one step ${KEYS_MAX} times within a day.`, false);
}

const byAge = (one: readonly [number, string], other: readonly [number, string]): number =>
  one[0] - other[0] || (one[1] < other[1] ? -1 : 1);

async function findOrCreateInvoice(
  stripe: Stripe,
  { customer, currency, metadata }: WantedInvoice,
): Promise<Stripe.Invoice> {
  const all = await listAll(stripe.invoices.list({ customer, limit: PAGE_LENGTH }), 'invoice');
  const ours = all.filter(
    (invoice) =>
      invoice.metadata?.tallyhouse_store === metadata.tallyhouse_store &&
      invoice.metadata.tallyhouse_statement === metadata.tallyhouse_statement,
  );
  // A store that was restored from a backup may use a number again, or close a period again.
  const other = ours.find((invoice) => invoice.metadata?.tallyhouse_digest !== metadata.tallyhouse_digest);
  if (other !== undefined)
    throw permanent(`Invoice ${other.id} was made of another statement with this number.`);
  const twin = all.find(
    (invoice) =>
      invoice.metadata?.tallyhouse_store === metadata.tallyhouse_store &&
      invoice.metadata.tallyhouse_period === metadata.tallyhouse_period &&
      !ours.includes(invoice),
  );
  if (twin !== undefined) throw permanent(`Invoice ${twin.id} has billed this period under another number.`);
  // Stripe may complete a failed request later. That leaves a spare draft, which is empty and is never collected.
  ours.sort((one, next) => byAge([one.created, one.id], [next.created, next.id]));
  const found =
    ours.find(({ status }) => status !== 'draft') ??
    ours.find(({ lines }) => lines.data.length > 0) ??
    ours[0];
  if (found !== undefined) return found;
  const draft = {
    customer,
    currency,
    metadata,
    auto_advance: false,
    pending_invoice_items_behavior: 'exclude',
  } as const;
  const isDeleted = ({ id }: Stripe.Invoice): Promise<boolean> =>
    stripe.invoices.retrieve(id).then(
      () => false,
      (error: Answer) => error.statusCode === 404 || Promise.reject(error),
    );
  return sendOnce(
    ['invoice', customer, metadata],
    (options) => stripe.invoices.create(draft, options),
    isDeleted,
  );
}

async function addMissingItems(
  stripe: Stripe,
  { customer, currency, items }: WantedInvoice,
  invoice: string,
): Promise<void> {
  const list = (): Promise<Stripe.InvoiceItem[]> =>
    listAll(stripe.invoiceItems.list({ invoice, limit: PAGE_LENGTH }), 'item');
  const present = new Set((await list()).map(({ metadata }) => metadata?.tallyhouse_line));
  for (const [position, item] of items.entries()) {
    const metadata = { tallyhouse_line: String(position + 1) };
    if (present.has(metadata.tallyhouse_line)) continue;
    await sendOnce(['item', invoice, position], (options) =>
      stripe.invoiceItems.create({ ...item, customer, currency, invoice, metadata }, options),
    );
  }
  // A failed request that Stripe completes later leaves a line twice.
  const kept = new Set<string>();
  for (const { id, metadata } of (await list()).sort((one, next) =>
    byAge([one.date, one.id], [next.date, next.id]),
  )) {
    const line = metadata?.tallyhouse_line;
    if (line === undefined) continue;
    if (kept.has(line)) requireSuccess(await stripe.invoiceItems.del(id));
    kept.add(line);
  }
}

async function finalize(
  stripe: Stripe,
  { customer, metadata, subtotal }: WantedInvoice,
  id: string,
): Promise<void> {
  const invoice = requireSuccess(await stripe.invoices.retrieve(id));
  if (invoice.status !== 'draft') return;
  if (invoice.subtotal !== subtotal)
    throw permanent(
      `Invoice ${id} stays a draft: its subtotal is ${invoice.subtotal} minor units and the statement's is ${subtotal}. ` +
        'Correct or delete it at Stripe, then try again.',
    );
  // The key names the statement and not the invoice, so Stripe refuses to finalize a second draft of the same statement.
  await sendOnce(['finalize', customer, metadata], (options) =>
    stripe.invoices.finalizeInvoice(id, { auto_advance: true }, options),
  );
}

function toStripeFailure(error: unknown, key: string): StripeFailure {
  if (error instanceof StripeFailure) return error;
  const { statusCode, headers, type } = error as Answer & { readonly type?: string };
  // Stripe quotes a key with its middle masked.
  const cause = shortened(
    printable(
      messageOf(error)
        .replaceAll(key, '[key]')
        .replace(/\b[srp]k_[\w*]+/g, '[key]'),
    ),
  );
  if (statusCode === undefined) return new StripeFailure(`Stripe gave no usable answer: ${cause}`, false);
  if (statusCode === 401) return permanent('Stripe does not accept the key.');
  const canPass =
    statusCode >= 500 ||
    [408, 409, 424, 429].includes(statusCode) ||
    type === 'StripeRateLimitError' ||
    type === 'StripeIdempotencyError' ||
    headers?.['stripe-should-retry'] === 'true';
  return new StripeFailure(`Stripe answered ${statusCode}: ${cause}`, !canPass);
}

/**
 * Gives the invoice's id. An invoice that is no longer a draft, even a void one, is left alone. Fails with a
 * StripeFailure.
 */
export async function handToStripe(
  account: StripeAccount,
  storeId: string,
  statement: Statement,
  signal?: AbortSignal,
): Promise<{ invoice: string }> {
  // Use a signal that lasts only for this call: on Node 20, each `AbortSignal.any` leaks memory in a long-lived one.
  const call = new AbortController();
  const stopListening = onAbort([signal], () => call.abort());
  try {
    signal?.throwIfAborted();
    const wanted = describeInvoice(storeId, statement);
    const stripe = await createClient(account, call.signal);
    const { id, status } = await findOrCreateInvoice(stripe, wanted);
    if (status === 'draft') {
      await addMissingItems(stripe, wanted, id);
      await finalize(stripe, wanted, id);
    }
    return { invoice: id };
  } catch (error) {
    throw signal?.aborted
      ? new StripeFailure('The attempt was cancelled.', false)
      : toStripeFailure(error, account.key);
  } finally {
    stopListening();
  }
}
