/** Answers a question of the explorer, in steps that fit its period. */

import { selectRows } from '../../api/request.js';
import { type ResultLimits, runSql } from '../../api/results.js';
import { DAY_S, HOUR_S } from '../../ui/format.js';
import { PALETTE_SIZE } from '../../ui/palette.js';
import { type Step, secondsIn } from '../../ui/steps.js';
import { type Question, STEPS } from './question.js';
import { buildPeriodSql, buildSql, hasTop } from './question-sql.js';
import type { Shape } from './result-shape.js';
import type { Answer } from './use-result.js';

/** A period that would have more gets a longer step. A day by the minute fits. */
const STEPS_MAX = 1500;

type StepName = Exclude<Question['step'], 'none'>;

/** Shortest first. */
const STEP_LENGTHS: Readonly<Record<StepName, Step>> = {
  Minute: 60,
  Hour: HOUR_S,
  Day: DAY_S,
  Month: 'month',
};

interface Period {
  readonly first: number;
  readonly last: number;
}

function chooseStep(wanted: StepName, { first, last }: Period): StepName {
  const names = Object.keys(STEP_LENGTHS) as StepName[];
  const fits = (name: StepName): boolean => (last - first) / secondsIn(STEP_LENGTHS[name]) <= STEPS_MAX;
  return names.slice(names.indexOf(wanted)).find(fits) ?? 'Month';
}

function startOfStep(seconds: number, step: Step): number {
  if (step !== 'month') return seconds - (seconds % step);
  return Date.parse(new Date(1000 * seconds).toISOString().slice(0, 7)) / 1000;
}

function amountsOf({ measure }: Question, columnCount: number): Shape['amounts'] {
  return [{ at: columnCount - 1, empty: ['count', 'sum', 'unique'].includes(measure) ? 0 : null }];
}

export async function askQuestion(
  wanted: Question,
  limits: ResultLimits,
  signal: AbortSignal,
): Promise<Answer> {
  if (wanted.time === undefined || wanted.step === 'none') {
    const sql = buildSql(wanted);
    const result = await runSql(sql, limits, signal);
    return { sql, result, shape: { amounts: amountsOf(wanted, result.columns.length) } };
  }
  // A table without rows has no period.
  const [period = { first: 0, last: 0 }] = await selectRows<Period>(
    buildPeriodSql(wanted, wanted.time),
    signal,
  );
  const question = { ...wanted, step: chooseStep(wanted.step, period) };
  const step = STEP_LENGTHS[question.step];
  const sql = buildSql(question);
  // So that the largest groups are never cut. Rows may be dated up to a day ahead.
  const rowsMax = Math.max(limits.rowsMax, hasTop(question) ? PALETTE_SIZE * 2 * STEPS_MAX : 0);
  const result = await runSql(sql, { ...limits, rowsMax }, signal);
  const isTopFull = hasTop(question) && new Set(result.rows.map(([, group]) => group)).size === PALETTE_SIZE;
  const notes = [
    question.step !== wanted.step &&
      `This period is too long to show ${STEPS[wanted.step].toLowerCase()}, so it is shown ${STEPS[question.step].toLowerCase()}.`,
    isTopFull &&
      `Only the ${PALETTE_SIZE} values of ${question.by?.name} that are largest over the whole period are shown. For the others, set Groups to All.`,
  ];
  return {
    sql,
    result,
    shape: {
      amounts: amountsOf(question, result.columns.length),
      step,
      period: [startOfStep(period.first, step), startOfStep(period.last, step)],
    },
    notes: notes.filter((note) => note !== false),
  };
}
