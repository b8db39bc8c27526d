/** Searches and sorts all closed statements. It reads only their small columns, and never their JSON. */

import { quoteText } from '../../../base/engine/quote.js';
import { listPending } from '../../webhooks/index.js';
import { FOUND_MAX } from '../customers/customer-search.js';
import { sumLines } from '../pricing/price-period.js';
import type { Reading } from '../reading.js';
import { showPeriod } from '../statements/statement.js';
import { withInvoices } from '../stripe/invoice-rows.js';
import { findSubjects, matchSubjects } from './find-customers.js';
import type { StatementSearch } from './requests.js';
import type { FoundStatements } from './results.js';

/** The query lists the customers that match a search. */
const SEARCHED_CUSTOMERS_MAX = 1000;

const SORT_COLUMNS = { number: 'number', customer: 'customer', period: 'period_start_ms', total: 'total' };

type SummaryRow = [
  number: number,
  customer: string,
  plan: string,
  currency: string,
  total: string,
  startMs: number,
  endMs: number,
  timeZone: string,
];

const moneyText = (amount: string, currency: string): string => sumLines([{ amount }], currency);

/** Undefined if all are wanted. */
async function matchCustomers(
  reading: Reading,
  { search = '', customer }: StatementSearch,
): Promise<readonly string[] | undefined> {
  if (customer !== undefined) return (await findSubjects(reading, { search, customer }, () => true)).subjects;
  if (search.trim() === '') return undefined;
  return reading.reader.inSlices(matchSubjects(reading.state, search, () => true));
}

export async function findStatements(reading: Reading, search: StatementSearch): Promise<FoundStatements> {
  const { reader, state } = reading;
  const { currency: only, sort = 'number', order = 'descending', offset = 0, limit = FOUND_MAX } = search;
  const customers = await matchCustomers(reading, search);
  if (customers?.length === 0) return { statements: [], matches: 0, currencies: [], isCut: false };
  const searched = customers?.slice(0, SEARCHED_CUSTOMERS_MAX);
  const conditions = [
    search.number === undefined ? 'number > 0' : `number = ${search.number}`,
    ...(searched ? [`customer IN (${searched.map(quoteText)})`] : []),
  ];
  const from = `_statements WHERE ${conditions.join(' AND ')}`;
  const direction = order === 'ascending' ? 'ASC' : 'DESC';
  const orderSql = `${sort === 'total' ? 'currency, ' : ''}${SORT_COLUMNS[sort]} ${direction}, number ${direction}`;
  const [sums, rows] = await Promise.all([
    reader.rows<[string, number, string]>(
      `SELECT currency, toFloat64(count()), toString(sum(total)) FROM ${from} GROUP BY currency ORDER BY currency`,
    ),
    reader.rows<SummaryRow>(
      `SELECT number, customer, plan, currency, toString(total), period_start_ms, period_end_ms, time_zone FROM ${from}` +
        `${only === undefined ? '' : ` AND currency = ${quoteText(only)}`} ORDER BY ${orderSql} LIMIT ${limit} OFFSET ${offset}`,
    ),
  ]);
  const summaries = rows.map(([number, customer, plan, currency, total, startMs, endMs, timeZone]) => ({
    number,
    customer,
    name: state.customers.get(customer)?.name ?? null,
    plan,
    currency,
    total: moneyText(total, currency),
    ...showPeriod({ startMs, endMs }),
    timeZone,
    pending: listPending(state, 'statements', number),
  }));
  return {
    statements: await withInvoices(reader, state, summaries),
    matches: sums.reduce((sum, [currency, count]) => sum + (currency === (only ?? currency) ? count : 0), 0),
    currencies: sums.map(([currency, count, total]) => ({
      currency,
      statements: count,
      total: moneyText(total, currency),
    })),
    isCut: searched?.length !== customers?.length,
  };
}
