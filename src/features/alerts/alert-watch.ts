import { messageOf } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import { inBatches } from '../../base/jobs/cut-into-runs.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { Job } from '../../base/jobs/job.js';
import { Semaphore } from '../../base/jobs/semaphore.js';
import { inSlices, type Sliced, slicedFilter } from '../../base/jobs/slices.js';
import { durationMs } from '../../base/model/duration.js';
import { recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { detailsText, SYSTEM_ID } from '../../storage/state/audit.js';
import { counterValue } from '../../storage/state/records.js';
import { type SortedMap, valuesUnder } from '../../storage/state/sorted-map.js';
import { type ALERT_COLUMNS, ALERTS_NAMESPACE, type RowOf } from '../../storage/state/system-namespaces.js';
import { encodeSystemRows } from '../../storage/state/system-rows.js';
import type { Alert, Firing } from './records.js';

export const FINDINGS_MAX = 10_000;
const TEAM_FINDINGS_MAX = 100;
const TEAMS_AT_ONCE = 4;
/** No team has this as its tenant. */
const ADMINS = '';
const KEY_LENGTH_MAX = 512;
const EVENTS_PER_ENTRY = 500;
/** Fires for each alert whose check fails. */
export const FAILED_CHECKS = '_check_failed';

/** One thing that an alert's check has found. Findings with the same key are the same finding, and fire once. */
export interface Finding {
  readonly key: string;
  readonly summary: string;
  readonly details?: object;
  /** It resolves at this time, and no sooner unless its alert's rule changes. So it cannot fire twice before then. */
  readonly untilMs?: number;
  /** For a built-in alert: the patterns of the team that it is about. */
  readonly manage?: readonly string[];
}

export interface Checks {
  /** Runs the alert's check. Unless it is of spend, it may stop once it has more than FINDINGS_MAX findings. */
  of(alert: Alert): Promise<Finding[]>;
  /** The findings of each built-in alert. Their names start with "_". */
  builtIn(): Readonly<Record<string, readonly Finding[]>>;
}

const keyOf = ({ key }: Finding): string => key.slice(0, KEY_LENGTH_MAX).toWellFormed();

/** Equal for two alerts that find the same things. */
const ruleText = ({ every: _, description: __, ...rule }: Alert): string => JSON.stringify(rule);

/** The alerts that have firings. It skips from each to the next, since a spend alert may have one for each customer. */
function* listFiringAlerts(firings: SortedMap<string, Firing>): Generator<string> {
  let [next] = firings.entries();
  while (next !== undefined) {
    const { alert } = next[1];
    yield alert;
    // "!" is the character after the space that ends the name.
    [next] = firings.entries(`${alert}!`);
  }
}

/** Checks each alert when it is due, and logs what has begun and what has ended. */
export class AlertWatch {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #checks: Checks;
  readonly #job: Job;
  /** Each alert's last check. Changing an alert makes a new object, which is not in here and so is due at once. */
  readonly #checked = new WeakMap<Alert, { readonly atMicros: number; readonly failure?: string }>();
  /** By tenant, the checks of its alerts that are under way. */
  readonly #teamRuns = new Map<string, Promise<void>>();
  readonly #teamTurns = new Semaphore(TEAMS_AT_ONCE);

  constructor(store: StoreWith<'env' | 'metastore'>, checks: Checks) {
    const { settings } = store.env;
    this.#store = store;
    this.#checks = checks;
    this.#job = new Job('check of alerts', store.env, () =>
      this.#check(false).then(() => settings.billingIntervalMs),
    );
    this.#job.schedule(settings.billingIntervalMs);
  }

  checkAll(): Promise<void> {
    return this.#job.inTurn(() => this.#check(true));
  }

  /** Logs the findings that are new, without waiting for the alert's check. It resolves none. */
  async fire(alert: Alert, findings: readonly Finding[]): Promise<void> {
    const { env, metastore } = this.#store;
    const { firings } = metastore.applied;
    const isNew = (finding: Finding): boolean => !firings.has(`${alert.id} ${keyOf(finding)}`);
    await this.#log(alert.id, [], await inSlices(env.host.clock, slicedFilter(findings, isNew)), alert);
  }

  async close(): Promise<void> {
    await this.#job.close();
    await Promise.all(this.#teamRuns.values());
  }

  async #check(isForced: boolean): Promise<void> {
    const { alerts, firings } = this.#store.metastore.applied;
    for (const [name, findings] of Object.entries(this.#checks.builtIn())) await this.#record(name, findings);
    const byTenant = groupBy([...alerts.values()], ({ owner }) => owner?.tenant ?? ADMINS);
    if (isForced) await Promise.all(this.#teamRuns.values());
    for (const [tenant, own] of byTenant) if (tenant !== ADMINS) this.#startTeam(tenant, own, isForced);
    for (const alert of byTenant.get(ADMINS) ?? [])
      if (isForced || this.#isDue(alert)) await this.#checkOne(alert);
    if (isForced) await Promise.all(this.#teamRuns.values());
    const failed = [...alerts.values()].flatMap((alert): Finding[] => {
      const failure = this.#checked.get(alert)?.failure;
      const summary = `The check of ${alert.id} fails: ${failure}`;
      return failure === undefined ? [] : [{ key: alert.id, summary, manage: alert.owner?.manage }];
    });
    await this.#record(FAILED_CHECKS, failed);
    for (const name of listFiringAlerts(firings))
      if (!name.startsWith('_') && !alerts.has(name)) await this.#record(name, []);
  }

  /** Each team's alerts are checked aside, one at a time, so that slow ones hold up nobody else's. */
  #startTeam(tenant: string, alerts: readonly Alert[], isForced: boolean): void {
    if (this.#teamRuns.has(tenant)) return;
    const run = async (): Promise<void> => {
      for (const alert of alerts)
        if (isForced || this.#isDue(alert)) await this.#teamTurns.run(() => this.#checkOne(alert));
    };
    // It fails only when the store closes.
    const end = (): void => void this.#teamRuns.delete(tenant);
    this.#teamRuns.set(tenant, run().then(end, end));
  }

  #isDue(alert: Alert): boolean {
    const lastMicros = this.#checked.get(alert)?.atMicros ?? Number.NEGATIVE_INFINITY;
    return this.#store.env.host.clock.micros() - lastMicros >= 1000 * durationMs(alert.every);
  }

  async #checkOne(alert: Alert): Promise<void> {
    const { host, signal } = this.#store.env;
    signal.throwIfAborted();
    const atMicros = host.clock.micros();
    // A failed check says nothing about the data, so the alert's firings stay as they are.
    const failure = await this.#checks
      .of(alert)
      .then((findings) => this.#record(alert.id, findings, alert))
      .then(() => undefined, messageOf);
    signal.throwIfAborted();
    this.#checked.set(alert, { atMicros, failure });
    this.#job.noteProgress();
  }

  /** Logs what has begun and what has ended, from all that a check has found. */
  async #record(name: string, findings: readonly Finding[], alert?: Alert): Promise<void> {
    const most = alert?.owner === undefined ? FINDINGS_MAX : TEAM_FINDINGS_MAX;
    if (alert?.kind !== 'spend' && name !== FAILED_CHECKS && findings.length > most)
      throw new Error(`It finds over ${count(most, 'thing')}.`);
    const { clock } = this.#store.env.host;
    const { firings } = this.#store.metastore.applied;
    const rule = alert && ruleText(alert);
    const nowMs = clock.now();
    function* compare(): Sliced<[ended: Firing[], begun: Finding[]]> {
      const found = new Map<string, Finding>();
      for (const finding of findings) yield void found.set(keyOf(finding), finding);
      const isKept = ({ kept }: Firing): boolean =>
        kept !== undefined && kept.rule === rule && nowMs < kept.untilMs;
      return [
        yield* slicedFilter(
          valuesUnder(firings, `${name} `),
          (each) => !found.has(each.key) && !isKept(each),
        ),
        yield* slicedFilter(found.values(), (each) => !firings.has(`${name} ${keyOf(each)}`)),
      ];
    }
    await this.#log(name, ...(await inSlices(clock, compare())), alert);
  }

  async #log(
    name: string,
    ended: readonly Firing[],
    begun: readonly Finding[],
    alert?: Alert,
  ): Promise<void> {
    for (const some of inBatches(ended, EVENTS_PER_ENTRY)) await this.#commit(name, some, [], alert);
    for (const some of inBatches(begun, EVENTS_PER_ENTRY)) await this.#commit(name, [], some, alert);
    if (begun[0] !== undefined) {
      const fields = { alert: name, summary: begun[0].summary, more: begun.length - 1 };
      this.#store.env.logger.warn(fields, 'An alert has fired');
    }
  }

  /** The rows of `_alerts` and the firings are one entry, so a crash cannot fire one twice. */
  async #commit(
    name: string,
    toEnd: readonly Firing[],
    findings: readonly Finding[],
    alert: Alert | undefined,
  ): Promise<void> {
    const rule = alert === undefined ? '' : ruleText(alert);
    await this.#store.metastore.administer(SYSTEM_ID, (state, nowMs) => {
      const found = new Map(findings.map((finding) => [keyOf(finding), finding]));
      const ended = toEnd.filter(({ id }) => state.firings.has(id));
      const begun = [...found]
        .map(
          ([key, { summary, untilMs, manage = alert?.owner?.manage }]): Firing => ({
            id: `${name} ${key}`,
            alert: name,
            key,
            summary,
            firedAt: nowMs,
            manage,
            ...(untilMs !== undefined && { kept: { untilMs, rule } }),
          }),
        )
        .filter(({ id }) => !state.firings.has(id));
      const events = [...ended, ...begun].map(
        ({ key, summary, manage = [] }, at): RowOf<typeof ALERT_COLUMNS> => ({
          timestamp: nowMs,
          alert: name,
          key,
          summary,
          manage: manage.join(' '),
          number: counterValue(state, 'alerts') + at + 1,
          state: at < ended.length ? 'resolved' : 'firing',
          details: detailsText(found.get(key)?.details ?? {}),
        }),
      );
      if (events.length === 0) return undefined;
      const counters = [{ id: 'alerts', last: counterValue(state, 'alerts') + events.length }];
      return {
        ...recording({ put: { firings: begun, counters }, remove: { firings: ended.map(({ id }) => id) } }),
        blocks: encodeSystemRows(ALERTS_NAMESPACE, events, nowMs),
      };
    });
  }
}
