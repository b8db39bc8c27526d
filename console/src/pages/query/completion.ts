import type {
  Completion,
  CompletionContext,
  CompletionResult,
  CompletionSource,
} from '@codemirror/autocomplete';
import { syntaxTree } from '@codemirror/language';
import { selectRows } from '../../api/request.js';
import { type ColumnInfo, describeSql } from '../../api/schema.js';
import { sqlName } from '../../api/sql-text.js';

export const KEYWORDS =
  'SELECT DISTINCT FROM WHERE GROUP BY HAVING ORDER ASC DESC LIMIT OFFSET WITH AS AND OR NOT IN IS NULL LIKE ILIKE BETWEEN CASE WHEN THEN ELSE END ' +
  'JOIN LEFT RIGHT INNER ON USING UNION ALL OVER PARTITION INTERVAL SECOND MINUTE HOUR DAY WEEK MONTH YEAR EXPLAIN ANALYZE DESCRIBE SHOW TABLES FORMAT';

const NAMED_TABLES = /\b(?:FROM|JOIN)\s+["`]?([\w-]+)/gi;

/** It asks for the columns of only the tables that the text names, so a store of any size completes at once. */
export function completer(tablesNow: () => readonly string[]): CompletionSource {
  const asked = new Map<string, Promise<Completion[]>>();
  function ask(sql: string, type: string, boost: number): Promise<Completion[]> {
    const optionOf = ({ name, type: detail }: ColumnInfo): Completion => ({
      label: name,
      apply: type === 'function' ? name : sqlName(name),
      type,
      detail,
      boost,
    });
    const answer =
      asked.get(sql) ??
      selectRows<ColumnInfo>(sql).then(
        (rows) => rows.map(optionOf),
        () => {
          asked.delete(sql);
          return [];
        },
      );
    asked.set(sql, answer);
    return answer;
  }

  return async (context: CompletionContext): Promise<CompletionResult | null> => {
    const word = context.matchBefore(/\w*/);
    if (word === null || (word.text === '' && !context.explicit) || /^\d/.test(word.text)) return null;
    if (/String|Comment|Quoted/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name))
      return null;
    const found = { from: word.from, validFor: /^\w*$/ };
    const tables = tablesNow();
    if (/\b(FROM|JOIN|DESCRIBE)\s+$/i.test(context.state.sliceDoc(0, word.from).slice(-100)))
      return { ...found, options: tables.map((label) => ({ label, apply: sqlName(label), type: 'class' })) };
    const names = new Set([...context.state.doc.toString().matchAll(NAMED_TABLES)].map(([, name]) => name));
    const options = await Promise.all([
      ...tables.filter((table) => names.has(table)).map((table) => ask(describeSql(table), 'property', 20)),
      ask('SELECT name FROM system.functions', 'function', -10),
    ]);
    return {
      ...found,
      options: [...options.flat(), ...KEYWORDS.split(' ').map((label) => ({ label, type: 'keyword' }))],
    };
  };
}
