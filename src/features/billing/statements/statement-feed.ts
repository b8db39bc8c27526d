import type { SystemReader } from '../../../db/query/system-reader.js';
import type { Channel } from '../../webhooks/index.js';
import { readStatements } from './closed-statements.js';
import { CLOSED_HERE, type ClosedStatement } from './statement-rows.js';

const STATEMENTS_AT_ONCE = 8;

/** The closed statements as messages to deliver. A target adds its name, and how to send one. */
export type StatementFeed = Omit<Channel<ClosedStatement>, 'target' | 'send'>;

/** `condition` is SQL over `_statements`. */
function statementFeed(reader: SystemReader, condition: string): StatementFeed {
  return {
    feed: 'statements',
    atOnce: STATEMENTS_AT_ONCE,
    read: (numbers) => readStatements(reader, `number IN (${numbers}) AND ${condition}`, numbers.length),
    async findNext(after) {
      const [next] = await readStatements(reader, `number > ${after} AND ${condition}`, 1);
      return next?.number;
    },
  };
}

export const allStatements = (reader: SystemReader): StatementFeed => statementFeed(reader, 'true');

/** Leaves out those that an admin gave back after a restore, since the lost store has announced them. */
export const statementsClosedHere = (reader: SystemReader): StatementFeed =>
  statementFeed(reader, CLOSED_HERE);
