import { z } from 'zod';
import { SLOTS } from '../../base/model/columns.js';
import type { BackfillResult } from '../../features/attach/attacher.js';
import { BACKFILL_REQUEST } from '../../features/attach/attacher.js';
import type { AttachmentInfo, AttachResult } from '../../features/attach/attachments.js';
import { ATTACHMENT_DEFINITION } from '../../features/attach/definition.js';
import { date, text, time, whole, wholes } from '../answer-parts.js';
import type { Route } from '../route.js';
import { forAdmins, route, SWITCH } from '../route.js';

const PATH = '/v1/attachments/{name}';

const ATTACHMENT_INFO = z.object({
  name: text,
  server: text,
  table: text,
  cutover: time.nullable(),
  attachedAt: time,
  namespaces: z.array(text),
  columns: z.array(z.object({ name: text, type: text, slot: z.enum([...SLOTS, '_sample_interval']) })),
  leftOutColumns: z.array(text),
  backfilledRows: whole,
}) satisfies z.ZodType<AttachmentInfo>;

const ATTACH_RESULT = ATTACHMENT_INFO.extend({
  ...wholes('rows', 'invalidRows'),
  invalidNames: z.array(text),
}) satisfies z.ZodType<AttachResult>;

const BACKFILL_RESULT = z.object({
  cutover: time.nullable(),
  days: z.array(z.object({ day: date, ...wholes('rows', 'leftOutRows') })),
  isDone: z.boolean(),
  partitions: z
    .array(
      z.object({ id: text, partition: text, ...wholes('rows', 'settledRows'), dropSql: text.nullable() }),
    )
    .nullable(),
}) satisfies z.ZodType<BackfillResult>;

export const ATTACHMENT_ROUTES: readonly Route[] = forAdmins([
  route({
    method: 'PUT',
    path: PATH,
    name: 'attach',
    summary:
      "Lets queries read another ClickHouse server's table, up to a cut-over time. A dry run only maps it.",
    options: z.object({ dry_run: SWITCH }),
    json: ATTACHMENT_DEFINITION,
    answer: ATTACH_RESULT,
    handle: ({ session, at, json, options, signal }) =>
      session.attach(at('name'), json, { dryRun: options.dry_run === 'true', signal }),
  }),
  route({
    method: 'GET',
    path: '/v1/attachments',
    name: 'listAttachments',
    summary: 'Lists the attached tables, without their credentials.',
    answer: z.object({ attachments: z.array(ATTACHMENT_INFO) }),
    handle: async ({ session }) => ({ attachments: await session.attachments() }),
  }),
  route({
    method: 'POST',
    path: `${PATH}/backfill`,
    name: 'backfill',
    summary:
      "Copies an attached table's days here, the latest first, and lists the partitions that are safe to drop.",
    json: BACKFILL_REQUEST,
    answer: BACKFILL_RESULT,
    handle: ({ session, at, json, signal }) => session.backfill(at('name'), json, { signal }),
  }),
  route({
    method: 'DELETE',
    path: PATH,
    name: 'detach',
    summary: 'Detaches a table. Backfilled rows stay.',
    handle: ({ session, at }) => session.detach(at('name')),
  }),
]);
