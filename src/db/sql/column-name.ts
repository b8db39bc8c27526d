import { textOf } from '../../base/engine/quote.js';
import { printList, printWindow } from './print-clauses.js';
import type { Call, Expression } from './syntax.js';

const ESCAPES: Readonly<Record<string, string>> = { '\n': 'n', '\t': 't', '\r': 'r', '\0': '0' };

/** What ClickHouse calls a result column that has no alias. */
export function columnName(expression: Expression): string {
  switch (expression.kind) {
    case 'number':
      return expression.text;
    case 'string':
      return `'${textOf(expression.value).replace(/['\\\n\t\r\0]/g, (found) => `\\${ESCAPES[found] ?? found}`)}'`;
    case 'keyword':
      return expression.word;
    case 'identifier':
      return expression.parts.join('.');
    case 'star':
      return '*';
    case 'alias':
      return expression.name;
    case 'lambda':
      return `lambda(tuple(${expression.parameters.join(', ')}), ${columnName(expression.body)})`;
    case 'subquery':
      return `_subquery_${expression.at}`;
    case 'call':
      return callName(expression.original ?? expression);
  }
}

function callName({ name, args, parameters, isDistinct, over }: Call): string {
  const list = printList(args, columnName);
  if (name === 'array') return `[${list}]`;
  if (name === 'tuple') return `(${list})`;
  const head = `${name}${isDistinct ? 'Distinct' : ''}${parameters ? `(${printList(parameters, columnName)})` : ''}`;
  const window = typeof over === 'object' ? printWindow(over, columnName) : over;
  return `${head}(${list})${window === undefined ? '' : ` OVER ${window}`}`;
}
