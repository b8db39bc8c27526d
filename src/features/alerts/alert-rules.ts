import { z } from 'zod';
import { type Given, requestSchema } from '../../base/contract/result-schemas.js';
import { checkObject, invalidField } from '../../base/errors/checked-object.js';
import { DURATION_FORM, durationMs } from '../../base/model/duration.js';
import { INDEX_BYTES_MAX } from '../../base/model/row.js';
import type { Actor } from '../../db/access/actor.js';
import { ownerFor, requireOwned, requireRoomInTeam } from '../../db/access/teams.js';
import {
  DESCRIPTION,
  isSameRecord,
  NAME,
  requireName,
  requireRecord,
  requireRoom,
} from '../../db/named-records.js';
import { type Decide, recording } from '../../storage/decision.js';
import { SENSITIVITIES } from './anomaly.js';
import type { Alert, AlertRule } from './records.js';

const ALERTS_MAX = 50_000;
const EVERY_MS_MIN = 10_000;
/** A team's events are kept for good, on a disk that all share. */
const TEAM_EVERY_MS_MIN = 60_000;
const SQL_LENGTH_MAX = 65_536;

export type AlertInfo = AlertRule &
  Pick<Alert, 'every' | 'description'> & {
    readonly name: string;
    /** If a manager set it: the patterns whose managers may see and change it. */
    readonly manage?: string[];
  };

const EXPECTED_EVERY = `expected ${DURATION_FORM}, from 10s`;
const EXPECTED_SUM = 'expected a sum of money, such as "500.00"';

type RuleField = Exclude<keyof AlertDefinition, 'kind' | 'every' | 'description'>;

/** Each kind of alert needs exactly one of the first fields, and may have the others. */
const FIELDS: Readonly<Record<AlertRule['kind'], readonly [needed: RuleField[], optional: RuleField[]]>> = {
  sql: [['sql'], []],
  spend: [
    ['threshold', 'percentOfLimit', 'creditLeft'],
    ['plan', 'customer'],
  ],
  fraud: [['meter'], ['sensitivity']],
};

const decimal = (expected: string) =>
  z
    .union([z.string(), z.number()], expected)
    .refine((given) => /^\d{1,24}(\.\d{1,12})?$/.test(String(given)), expected)
    .optional();

export const ALERT_DEFINITION = requestSchema({
  /** `sql` fires for each row of a query, `spend` for each balance past a threshold, `fraud` for each subject far over its usual. */
  kind: z.enum(['sql', 'spend', 'fraud'], 'expected sql, spend or fraud'),
  sql: z.string().max(SQL_LENGTH_MAX).optional(),
  /** It fires once a period's spend reaches this, in each plan's own currency. */
  threshold: decimal(EXPECTED_SUM),
  /** It fires once a period's spend reaches this share of the customer's `spendLimit`. */
  percentOfLimit: decimal('expected a percentage, such as 80'),
  /** It fires once a customer's credit is down to this. */
  creditLeft: decimal(EXPECTED_SUM),
  plan: NAME.optional(),
  customer: z.string().max(INDEX_BYTES_MAX).optional(),
  meter: NAME.optional(),
  sensitivity: z.enum(SENSITIVITIES).optional(),
  /** By default `5m` for `sql`, and else `1h`. */
  every: z
    .string(EXPECTED_EVERY)
    .refine((text) => durationMs(text) >= EVERY_MS_MIN, EXPECTED_EVERY)
    .optional(),
  description: DESCRIPTION,
});
export interface AlertDefinition extends Given<typeof ALERT_DEFINITION> {}

export const infoOfAlert = ({ id: name, owner, ...rest }: Alert): AlertInfo => ({
  name,
  ...rest,
  ...(owner && { manage: [...owner.manage] }),
});

function parseRule({ kind, ...given }: Omit<AlertDefinition, 'every' | 'description'>): AlertRule {
  const [needed, optional] = FIELDS[kind];
  const taken = [...needed, ...optional];
  const present = (Object.keys(given) as RuleField[]).filter((field) => given[field] !== undefined);
  const stray = present.find((field) => !taken.includes(field));
  if (stray !== undefined)
    throw invalidField(stray, `an alert of the kind ${kind} takes only ${taken.join(', ')}.`);
  const [chosen, second] = needed.filter((field) => present.includes(field));
  const choice = needed.length > 1 ? `exactly one of ${needed.join(', ')}` : 'it';
  if (chosen === undefined || second !== undefined)
    throw invalidField(second ?? (needed[0] as RuleField), `an alert of the kind ${kind} needs ${choice}.`);
  const { sql = '', plan, customer, meter = '', sensitivity = 'normal' } = given;
  if (kind === 'sql') return { kind, sql };
  return kind === 'spend'
    ? { kind, [chosen]: String(given[chosen]), plan, customer }
    : { kind, meter, sensitivity };
}

export function decideAlert(actor: Actor, name: string, definition: AlertDefinition): Decide {
  requireName(name);
  const {
    every = definition.kind === 'sql' ? '5m' : '1h',
    description = '',
    ...given
  } = checkObject(ALERT_DEFINITION, definition);
  if (!actor.admin && given.kind !== 'sql')
    throw invalidField('kind', 'only an admin may set an alert that reads bills or meters.', 'forbidden');
  if (!actor.admin && durationMs(every) < TEAM_EVERY_MS_MIN)
    throw invalidField('every', "a team's alert is checked at most once a minute.", 'forbidden');
  const alert: Alert = { id: name, ...parseRule(given), every, description, owner: ownerFor(actor) };
  return (state) => {
    const { alerts, meters, plans } = state;
    requireRoomInTeam(state, actor, 'alert', name);
    requireRoom(alerts, 'alert', name, ALERTS_MAX);
    if (alert.kind === 'spend' && alert.plan !== undefined) requireRecord(plans, 'plan', alert.plan);
    if (
      alert.kind === 'fraud' &&
      !['sum', 'count'].includes(requireRecord(meters, 'meter', alert.meter).aggregation)
    )
      throw invalidField('meter', 'the fraud check needs a meter that sums or counts.');
    if (isSameRecord(alerts.get(name), alert)) return undefined;
    return recording(
      { put: { alerts: [alert] } },
      { action: alerts.has(name) ? 'alert.change' : 'alert.create', target: name, details: definition },
    );
  };
}

/** Deletes an alert. What it has fired resolves at the next check. */
export function decideAlertDeletion(actor: Actor, name: string): Decide {
  return ({ alerts }) =>
    recording(
      { remove: { alerts: [requireOwned(actor, alerts, 'alert', name).id] } },
      { action: 'alert.delete', target: name },
    );
}
