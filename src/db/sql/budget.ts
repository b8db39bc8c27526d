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

/** What a manager's request may do in one piece on the main thread: about a quarter of a second. */
export const UNBROKEN_STEPS_MAX = 1_000_000;

/** An `onWork` that throws once there have been more steps than these. Several budgets may share it. */
export function limitWork(stepsMax: number, makeError: () => Error): (steps: number) => void {
  let stepsDone = 0;
  return (steps) => {
    stepsDone += steps;
    if (stepsDone > stepsMax) throw makeError();
  };
}

/** For parsing the text of an alert or a view when it is set. */
export function budgetForSaving(): Budget {
  const makeError = (): Error =>
    new TallyhouseError('too-large', 'The SQL stands for too much to be saved. Shorten what it repeats.');
  return new Budget(PLANNING_STEPS_MAX, limitWork(UNBROKEN_STEPS_MAX, makeError));
}
