/** Stores OpenMeter's meters as Tallyhouse's. The definition as it was given is kept in the meter's metadata. */

import { hash } from 'node:crypto';
import { z } from 'zod';
import { mayRead, mayWrite } from '../../../api/access.js';
import type { MeterInfo } from '../../../api/index.js';
import { bodySchemaOf } from '../../../api/operations.js';
import type { Session } from '../../../api/session.js';
import { quoteText, timeSql } from '../../../base/engine/quote.js';
import { checkObject, invalidField } from '../../../base/errors/checked-object.js';
import { TallyhouseError, unlessNotFound } from '../../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../../base/errors/wording.js';
import { Semaphore } from '../../../base/jobs/semaphore.js';
import { INSTANT, parseInstant } from '../../../base/model/instant.js';
import { jsonPathSql, parseJsonPath } from './json-path.js';
import { DEFAULT_NAMESPACE, namespaceOf, prepareNamespace } from './scope.js';

const TENANT_METERS_MAX = 100;
const METADATA_KEY = 'openmeter';

const AGGREGATION_OF = {
  SUM: 'sum',
  COUNT: 'count',
  UNIQUE_COUNT: 'uniqueCount',
  AVG: 'average',
  MIN: 'min',
  MAX: 'max',
  LATEST: 'latest',
} as const;
const KINDS = Object.keys(AGGREGATION_OF) as (keyof typeof AGGREGATION_OF)[];
const EXPECTED_SLUG = 'expected up to 64 lower-case letters and digits, with single "_" between';

const METER_UPDATE = z.object({
  name: z.string().max(256).optional(),
  description: bodySchemaOf('setMeter').shape.description,
  metadata: z.record(z.string(), z.string()).nullish(),
  groupBy: z.record(z.string(), z.string()).optional(),
});

const METER_CREATE = METER_UPDATE.extend({
  slug: z
    .string(EXPECTED_SLUG)
    .max(64, EXPECTED_SLUG)
    .regex(/^[a-z0-9]+(_[a-z0-9]+)*$/, EXPECTED_SLUG),
  aggregation: z.enum(KINDS, `expected one of ${KINDS.join(', ')}`),
  eventType: z.string('expected the type of the events that it counts').min(1),
  eventFrom: INSTANT.nullish(),
  valueProperty: z.string().optional(),
});

type MeterRequest = z.output<typeof METER_CREATE>;

export type OpenMeterMeter = MeterRequest & {
  readonly id: string;
  readonly createdAt: string;
  readonly updatedAt: string;
};

/** A slug is unique only within a tenant, and a meter's name in the whole store, so the namespace is put in front. */
export const meterNameOf = (namespace: string, slug: string): string =>
  namespace === DEFAULT_NAMESPACE ? slug : `${namespace}.${slug}`;

/** It has the form of a ULID, which clients may check. */
const idOf = (name: string): string => `0${hash('sha256', name).slice(0, 25).toUpperCase()}`;

function toOpenMeterMeters({
  name,
  description,
  metadata: { [METADATA_KEY]: kept, ...metadata },
  createdAt,
  updatedAt,
}: MeterInfo): OpenMeterMeter[] {
  if (kept === undefined) return [];
  const given: MeterRequest = JSON.parse(kept);
  return [
    {
      id: idOf(name),
      ...given,
      name: given.name ?? given.slug,
      description: description || undefined,
      metadata,
      createdAt,
      updatedAt,
    },
  ];
}

export async function listMeters(session: Session): Promise<OpenMeterMeter[]> {
  const namespace = namespaceOf(session);
  return (await session.meters()).filter((meter) => meter.namespace === namespace).flatMap(toOpenMeterMeters);
}

export async function findMeter(session: Session, idOrSlug: string): Promise<OpenMeterMeter> {
  const namespace = namespaceOf(session);
  const named = await session.meter(meterNameOf(namespace, idOrSlug)).catch(unlessNotFound);
  const meter = (named?.namespace === namespace ? toOpenMeterMeters(named) : await listMeters(session)).find(
    ({ id, slug }) => idOrSlug === slug || idOrSlug === id,
  );
  if (meter !== undefined) return meter;
  throw new TallyhouseError('not-found', `There is no meter ${shown(idOrSlug)}.`);
}

/** To change a meter, a tenant needs its whole namespace, and no plan may bill by that meter. */
async function requireMayChange(session: Session, name: string): Promise<void> {
  const actor = session.actor();
  if (actor.admin) return;
  const namespace = namespaceOf(session);
  if (!mayRead(actor, namespace) || !mayWrite(actor, namespace) || actor.index !== undefined)
    throw new TallyhouseError(
      'forbidden',
      'Changing a meter needs a token that may read and write its whole namespace.',
    );
  const charges = (await session.asAdmin().plans()).flatMap(({ versions }) =>
    versions.flatMap((version) => version.charges),
  );
  if (charges.some(({ meter }) => meter === name))
    throw new TallyhouseError('forbidden', 'This meter is billed by, so only an admin may change it.');
}

async function save(
  session: Session,
  { description, metadata, ...given }: MeterRequest,
): Promise<OpenMeterMeter> {
  const { slug, aggregation, eventType, eventFrom, valueProperty, groupBy = {} } = given;
  if ((aggregation === 'COUNT') !== (valueProperty === undefined))
    throw invalidField(
      'valueProperty',
      aggregation === 'COUNT' ? 'COUNT takes none.' : `${aggregation} needs one, such as "$.tokens".`,
    );
  const namespace = namespaceOf(session);
  const definition = {
    namespace,
    aggregation: AGGREGATION_OF[aggregation],
    filter: `type = ${quoteText(eventType)}${eventFrom ? ` AND _timestamp_ms >= ${timeSql(parseInstant(eventFrom))}` : ''}`,
    value:
      valueProperty === undefined ? undefined : jsonPathSql(parseJsonPath('valueProperty', valueProperty)),
    groupBy: Object.fromEntries(
      Object.entries(groupBy).map(([name, path]) => [
        name,
        jsonPathSql(parseJsonPath(`groupBy.${name}`, path)),
      ]),
    ),
    description,
    metadata: { ...metadata, [METADATA_KEY]: JSON.stringify(given) },
  };
  await requireMayChange(session, meterNameOf(namespace, slug));
  await prepareNamespace(session, namespace);
  return toOpenMeterMeters(
    await session.asAdmin().setMeter(meterNameOf(namespace, slug), definition),
  )[0] as OpenMeterMeter;
}

/**
 * Meters are created one at a time, so that two requests cannot both pass the checks of the name and of the count.
 */
const creations = new Semaphore(1);

export function createMeter(session: Session, body: unknown): Promise<OpenMeterMeter> {
  return creations.run(() => create(session, body));
}

async function create(session: Session, body: unknown): Promise<OpenMeterMeter> {
  const given = METER_CREATE.parse(checkObject(METER_CREATE, body));
  const namespace = namespaceOf(session);
  const all = await session.asAdmin().meters();
  if (all.some(({ name }) => name === meterNameOf(namespace, given.slug)))
    throw new TallyhouseError('conflict', `There is a meter ${shown(given.slug)} already.`);
  if (
    !session.actor().admin &&
    all.filter((meter) => meter.namespace === namespace).length >= TENANT_METERS_MAX
  )
    throw new TallyhouseError('forbidden', `A tenant may make ${count(TENANT_METERS_MAX, 'meter')}.`);
  return save(session, given);
}

export async function updateMeter(
  session: Session,
  idOrSlug: string,
  body: unknown,
): Promise<OpenMeterMeter> {
  const { slug, aggregation, eventType, eventFrom, valueProperty } = await findMeter(session, idOrSlug);
  return save(session, {
    slug,
    aggregation,
    eventType,
    eventFrom,
    valueProperty,
    ...METER_UPDATE.parse(checkObject(METER_UPDATE, body)),
  });
}

export async function deleteMeter(session: Session, idOrSlug: string): Promise<void> {
  const name = meterNameOf(namespaceOf(session), (await findMeter(session, idOrSlug)).slug);
  await requireMayChange(session, name);
  await session.asAdmin().deleteMeter(name);
}
