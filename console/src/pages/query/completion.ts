import {
  type Completion,
  type CompletionContext,
  type CompletionResult,
  type CompletionSource,
  insertCompletionText,
} from '@codemirror/autocomplete';
import { syntaxTree } from '@codemirror/language';
import { selectRows } from '../../api/request.js';
import { type ColumnInfo, describeSql } from '../../api/schema.js';
import { sqlName } from '../../api/sql-text.js';

export const KEYWORDS =
  'SELECT DISTINCT FROM WHERE GROUP BY HAVING ORDER ASC DESC LIMIT OFFSET WITH AS AND OR NOT IN IS NULL LIKE ILIKE BETWEEN CASE WHEN THEN ELSE END ' +
  'JOIN LEFT RIGHT INNER ON USING UNION ALL OVER PARTITION INTERVAL SECOND MINUTE HOUR DAY WEEK MONTH YEAR EXPLAIN ANALYZE DESCRIBE SHOW TABLES FORMAT';

const NAMED_TABLES = /\b(?:FROM|JOIN)\s+["`]?([\w-]+)/gi;

const WORD_BEFORE = /[\p{L}\p{N}_]*$/u;
const DOTTED_BEFORE = /[\p{L}\p{N}_.]*$/u;
const WORD_AFTER = /^[\p{L}\p{N}_]*/u;
/** More of a line than any name takes. */
const LOOKED_AT_LENGTH = 250;

/** Puts the text in place of the whole word, also the part of it that follows the cursor. */
const replacingWord =
  (text: string): Completion['apply'] =>
  (view, _, from, to) => {
    const rest = WORD_AFTER.exec(view.state.sliceDoc(to, to + LOOKED_AT_LENGTH))?.[0] ?? '';
    view.dispatch(insertCompletionText(view.state, text, from, to + rest.length));
  };

/** Where in text such as `t.usage.tok` the name of a nested column starts. Undefined if none does. */
function findNestedStart(typed: string, options: readonly Completion[]): number | undefined {
  const keys = typed.slice(0, typed.lastIndexOf('.') + 1);
  return [0, keys.indexOf('.') + 1].find(
    (start) => start < keys.length && options.some(({ label }) => label.startsWith(keys.slice(start))),
  );
}

/** It asks for the columns of only the tables that the text names, so a store of any size completes at once. */
export function completer(tablesNow: () => readonly string[]): CompletionSource {
  const asked = new Map<string, Promise<Completion[]>>();
  function ask(sql: string, type: string, boost: number): Promise<Completion[]> {
    const optionOf = ({ name, type: detail }: ColumnInfo): Completion => ({
      label: name,
      apply: replacingWord(type === 'function' ? name : sqlName(name)),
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
    const before = context.state.sliceDoc(Math.max(0, context.pos - LOOKED_AT_LENGTH), context.pos);
    const word = WORD_BEFORE.exec(before)?.[0] ?? '';
    const dotted = DOTTED_BEFORE.exec(before)?.[0] ?? '';
    const earlier = before.slice(0, before.length - word.length);
    if ((dotted === '' && !context.explicit) || /^[\d.]/.test(dotted)) return null;
    // After AS comes a new name.
    if (/\bAS\s+$/i.test(earlier) && !context.explicit) return null;
    if (/String|Comment|Quoted/.test(syntaxTree(context.state).resolveInner(context.pos, -1).name))
      return null;
    const found = { from: context.pos - word.length, validFor: /^[\p{L}\p{N}_]*$/u };
    const tables = tablesNow();
    if (/\b(FROM|JOIN|DESCRIBE)\s+$/i.test(earlier)) {
      const options = tables.map((label) => ({ label, apply: replacingWord(sqlName(label)), type: 'class' }));
      return { ...found, options };
    }
    const names = new Set([...context.state.doc.toString().matchAll(NAMED_TABLES)].map(([, name]) => name));
    const options = await Promise.all([
      ...tables.filter((table) => names.has(table)).map((table) => ask(describeSql(table), 'property', 20)),
      ask('SELECT name FROM system.functions', 'function', -10),
    ]);
    const named = options.flat();
    // Before a dot stands either a table, or the start of a nested column's name.
    const start = findNestedStart(dotted, named);
    if (start !== undefined)
      return {
        from: context.pos - dotted.length + start,
        validFor: /^[\p{L}\p{N}_.]*$/u,
        options: named,
      };
    const keywords = KEYWORDS.split(' ').map((label) => ({
      label,
      apply: replacingWord(label),
      type: 'keyword',
    }));
    return { ...found, options: [...named, ...keywords] };
  };
}
