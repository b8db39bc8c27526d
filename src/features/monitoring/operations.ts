import { TextAnswer } from '../../base/contract/route.js';
import { operationsOn } from '../../db/operation.js';
import { collectMetrics, type MeasuredStore } from './metrics.js';
import { PROMETHEUS_TYPE, prometheusText } from './prometheus.js';

interface Services {
  readonly store: MeasuredStore;
}

const operation = operationsOn<Services>();

export const MONITORING_OPERATIONS = {
  /** The times of the last minute, and the store's levels. */
  metrics: operation({
    route: 'GET /metrics',
    summary: 'Gives the timings of the stages, the gauges and the counters.',
    answeredBy: 'this',
    answer: { 'text/plain': "Prometheus's text format." },
    run: ({ store }) => collectMetrics(store),
    serve: async (_, metrics) => new TextAnswer(PROMETHEUS_TYPE, await prometheusText(await metrics())),
  }),
};
