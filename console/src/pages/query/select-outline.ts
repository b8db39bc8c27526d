/**
 * Reads just enough of a SELECT to chart its result: the text of its outermost clauses. It is no parser, and gives
 * up on what it is unsure of.
 */

/** Text, a quoted name, a comment, a word, or any one character. */
const TOKENS =
  /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|--.*|\/\*[\s\S]*?\*\/|[\p{L}\p{N}_.$]+|\S/gu;
const CLAUSES = new Set(
  'SELECT FROM PREWHERE WHERE GROUP WITH HAVING WINDOW QUALIFY ORDER LIMIT OFFSET SETTINGS FORMAT UNION INTERSECT'.split(
    ' ',
  ),
);

export interface SelectItem {
  /** Its tokens, with one space between them: `sum ( bytes )`. */
  readonly expression: string;
  readonly alias?: string;
}

export interface Outline {
  readonly items: readonly SelectItem[];
  /** The expressions after GROUP BY. */
  readonly groupBy: readonly string[];
  /** Whether a clause leaves out some groups, so that a missing one need not be empty. */
  readonly dropsGroups: boolean;
  /** Whether it has the extra rows of ROLLUP, CUBE or GROUPING SETS. */
  readonly hasSubtotals: boolean;
}

export const unquoted = (name: string): string => name.replace(/^(["`])(.*)\1$/s, '$2');

/** The items of each outermost clause, as tokens. Undefined for a union, whose SELECTs may differ. */
function splitClauses(sql: string): Map<string, string[][]> | undefined {
  const clauses = new Map<string, string[][]>();
  let items: string[][] = [[]];
  let depth = 0;
  for (const [token] of sql.matchAll(TOKENS)) {
    if (/^(--|\/\*|;)/.test(token)) continue;
    const word = token.toUpperCase();
    const item = items.at(-1) as string[];
    if (depth === 0 && CLAUSES.has(word) && item.at(-1)?.toUpperCase() !== 'AS') {
      if (word === 'SELECT' && clauses.has(word)) return undefined;
      items = [...(clauses.get(word) ?? []), []];
      clauses.set(word, items);
    } else if (depth === 0 && token === ',') items.push([]);
    else item.push(token);
    depth += Number('(['.includes(token)) - Number(')]'.includes(token));
  }
  return clauses;
}

function readItem(tokens: readonly string[]): SelectItem {
  if (tokens.at(-2)?.toUpperCase() !== 'AS') return { expression: tokens.join(' ') };
  return { expression: tokens.slice(0, -2).join(' '), alias: unquoted(tokens.at(-1) as string) };
}

export function outlineSelect(sql: string): Outline | undefined {
  const clauses = splitClauses(sql);
  const selected = clauses?.get('SELECT');
  if (clauses === undefined || selected === undefined) return undefined;
  const texts = (clause: string): string[] => (clauses.get(clause) ?? []).map((tokens) => tokens.join(' '));
  const groupBy = texts('GROUP').map((text) => text.replace(/^BY /i, ''));
  return {
    items: selected.map(readItem),
    groupBy,
    dropsGroups:
      ['HAVING', 'QUALIFY', 'LIMIT', 'OFFSET'].some((clause) => clauses.has(clause)) ||
      /^TOP /i.test(texts('SELECT')[0] ?? ''),
    hasSubtotals: [...groupBy, ...texts('WITH')].some((text) => /^(ROLLUP|CUBE|GROUPING SETS)\b/i.test(text)),
  };
}

/** The name of the function, if the whole expression is one call of it: `sum` of `sum ( a )`, but not of `sum ( a ) / 2`. */
export function calledFunction(expression: string): string | undefined {
  const [name, ...rest] = Array.from(expression.matchAll(TOKENS), ([token]) => token);
  let depth = 0;
  const end = rest.findIndex((token) => {
    depth += Number(token === '(') - Number(token === ')');
    return depth === 0;
  });
  return rest[0] === '(' && end === rest.length - 1 ? name : undefined;
}
