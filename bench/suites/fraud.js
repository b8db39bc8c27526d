// The fraud check's precision and recall on generated traffic with planted spikes, against mean + 3 sigma.
import { judge, SENSITIVITIES } from '../../dist/features/alerts/anomaly.js';
import {
  isOverThreeSigma,
  SPIKE_FACTORS,
  SPIKE_SHARE,
  scoreOf,
  spikeCases,
} from '../../test/support/planted-spikes.js';
import { isQuick } from '../support/measure.js';
import { figure, printTable, whole } from '../support/report.js';
import { randomSource } from '../support/rows.js';

// The check was tuned on seed 1. Keep this one for reporting.
const SEED = 2;
const SUBJECTS = isQuick ? 3000 : 40_000;
const SIZES = [
  ['under 10', 0, 10],
  ['10 to 1,000', 10, 1000],
  ['over 1,000', 1000, Number.POSITIVE_INFINITY],
];

const cases = [...spikeCases(randomSource(SEED), SUBJECTS)];
const checkAt = (sensitivity) => (history, current) => judge(history, current, { sensitivity }).isAnomalous;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const header = [
  'precision',
  'recall',
  ...SPIKE_FACTORS.map((factor) => `at ${factor}×`),
  'false alarms in 1,000 days',
];

function cellsOf(some, isFlagged) {
  const { precision, recall, recalls, falseAlarms } = scoreOf(some, isFlagged);
  return [...[precision, recall, ...recalls].map(percent), figure(1000 * falseAlarms)];
}

printTable(
  `${whole(SUBJECTS)} subjects, with a spike on ${percent(SPIKE_SHARE)} of days`,
  ['rule', ...header],
  [
    ...SENSITIVITIES.map((sensitivity) => [
      `sensitivity ${sensitivity}`,
      ...cellsOf(cases, checkAt(sensitivity)),
    ]),
    ['mean + 3 sigma', ...cellsOf(cases, isOverThreeSigma)],
  ],
);
printTable(
  'By the size of the subject',
  ['events a day', 'rule', ...header],
  SIZES.flatMap(([name, least, most]) => {
    const some = cases.filter(({ size }) => size >= least && size < most);
    return [
      [name, 'sensitivity normal', ...cellsOf(some, checkAt('normal'))],
      [name, 'mean + 3 sigma', ...cellsOf(some, isOverThreeSigma)],
    ];
  }),
);
