import { knownOptions } from '../base/errors/known-options.js';
import type { Actor } from '../db/access/actor.js';
import type { BackfillRequest, BackfillResult } from '../features/attach/attacher.js';
import type { AttachmentInfo, AttachOptions, AttachResult } from '../features/attach/attachments.js';
import { detachment, infoOfAttachment } from '../features/attach/attachments.js';
import type { AttachmentDefinition } from '../features/attach/definition.js';
import { adminActs } from './admin-acts.js';
import type { Services } from './services.js';

/** With a tenant's token, each fails with `forbidden`. None writes to the other server. */
export interface AttachMethods {
  /** From now on, queries also read that table's rows before the cut-over. Again, it changes the server, the credentials or the cut-over. */
  attach(name: string, definition: AttachmentDefinition, options?: AttachOptions): Promise<AttachResult>;
  /** In order of name. */
  attachments(): Promise<AttachmentInfo[]>;
  /** Queries no longer see the rows that are not backfilled. */
  detach(name: string): Promise<void>;
  /** Copies the table's days here, the latest first. Each is whole or absent, so after any stop it goes on from there. */
  backfill(
    name: string,
    request?: BackfillRequest,
    options?: Pick<AttachOptions, 'signal'>,
  ): Promise<BackfillResult>;
}

export function attachMethods({ store, attacher }: Services, actorNow: () => Actor): AttachMethods {
  const { act } = adminActs(store, actorNow);
  return {
    attach: (name, definition, options) =>
      act(({ id }) =>
        attacher.attach(id, name, definition, knownOptions(options, { dryRun: true, signal: true })),
      ),
    attachments: () =>
      act(() => [...store.applied.attachments.values()].map((each) => infoOfAttachment(store.applied, each))),
    detach: (name) => act(async ({ id }) => void (await store.administer(id, detachment(name)))),
    backfill: (name, request = {}, options) =>
      act(({ id }) => attacher.backfill(id, name, request, knownOptions(options, { signal: true }).signal)),
  };
}
