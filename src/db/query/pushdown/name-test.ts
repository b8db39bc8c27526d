/**
 * A condition on `namespace` alone, such as `match(namespace, '^eu-')`, has one value for each namespace. So the engine is
 * asked for those values first, as it is for a constant.
 */

import type { Bytes } from '../../../base/engine/quote.js';
import type { Namespace } from '../../../storage/state/namespace.js';
import { call, type Expression, numberLiteral, stringLiteral } from '../../sql/syntax.js';
import type { NameTest } from '../bounds.js';
import { type Constants, canonicalName, isConstant } from '../constants.js';
import { type Range, successor, TEXTS } from '../range-set.js';

/** The tests of one statement may list names of this total length. Later conditions bound nothing. */
const NAME_BYTES_MAX = 1024 * 1024;

/** The digits in the engine's answer. */
const HOLDS = '0';
const FAILS = '1';
const IS_NULL = '2';

export class NameTests {
  readonly #constants: Constants;
  #nameBytes = 0;

  constructor(constants: Constants) {
    this.#constants = constants;
  }

  /** The actor must be allowed to see all these namespaces, since an error could tell of a name. */
  among(namespaces: readonly Namespace[]): NameTest {
    return (condition, holds) => {
      if (this.#nameBytes > NAME_BYTES_MAX || !isNameCondition(condition)) return undefined;
      const names = namespaces.map(({ name }) => name);
      this.#nameBytes += names.reduce((sum, name) => sum + name.length + 1, 0);
      if (this.#nameBytes > NAME_BYTES_MAX) return undefined;
      const answer = this.#constants.ask(outcomesOf(condition, names));
      if (answer?.type !== 'String' || answer.bytes.length !== names.length) return undefined;
      const kept = names.filter((_, position) => answer.bytes[position] !== (holds ? FAILS : HOLDS));
      return TEXTS.of(kept.map((name): Range<Bytes> => [name, successor(name)]));
    };
  }
}

export function isNameCondition(condition: Expression): boolean {
  let hasName = false;
  const isKnown = (node: Expression): boolean => {
    if (node.kind === 'identifier') {
      hasName = true;
      return node.parts[0] === 'namespace';
    }
    if (node.kind !== 'call') return isConstant(node);
    const name = canonicalName(node);
    return name !== undefined && name !== 'arrayJoin' && node.args.every(isKnown);
  };
  return isKnown(condition) && hasName;
}

/** A text with one digit for each name. */
function outcomesOf(condition: Expression, names: readonly Bytes[]): Expression {
  const fails = call('toUInt8', [call('not', [condition], 0)], 0);
  const body = call('ifNull', [fails, numberLiteral(IS_NULL, 0)], 0);
  // The engine reads one text much faster than as many literals. No name has a space.
  const list = call('splitByChar', [stringLiteral(' ', 0), stringLiteral(names.join(' '), 0)], 0);
  const lambda: Expression = { kind: 'lambda', parameters: ['namespace'], body, at: 0 };
  return call('arrayStringConcat', [call('arrayMap', [lambda, list], 0)], 0);
}
