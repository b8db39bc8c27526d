import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';

/** A step is about one visit to one node of the tree. This many take a few seconds. */
export const PLANNING_STEPS_MAX = 10_000_000;
/** Reading a byte of SQL costs this many. */
export const STEPS_PER_BYTE = 2;

/**
 * The work that one statement may cause before the engine sees it. A few bytes can stand for a great deal, as when each
 * alias uses the last one twice, so every pass over the tree draws on the same budget. Past it the statement is refused.
 */
export class Budget {
  #stepsLeft: number;
  readonly #onWork: ((steps: number) => void) | undefined;

  /** `onWork` is told of all work, and may stop it by throwing. */
  constructor(stepsLeft = PLANNING_STEPS_MAX, onWork?: (steps: number) => void) {
    this.#stepsLeft = stepsLeft;
    this.#onWork = onWork;
  }

  get stepsLeft(): number {
    return this.#stepsLeft;
  }

  spend(steps: number): void {
    this.#onWork?.(steps);
    this.#stepsLeft -= steps;
    if (this.#stepsLeft >= 0) return;
    throw new TallyhouseError(
      'too-large',
      `Planning this statement takes over ${count(PLANNING_STEPS_MAX, 'step')}. ` +
        'Name fewer tables, or shorten its conditions and the aliases that they repeat.',
    );
  }

  /** For work that depends on other tenants' namespaces. It uses up no steps, since a refusal would reveal how many there are. */
  spendTime(steps: number): void {
    this.#onWork?.(steps);
  }
}
