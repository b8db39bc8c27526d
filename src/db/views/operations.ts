import { list, type Result, record, result, text } from '../../base/contract/result-schemas.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { inSlices, slicedFilter } from '../../base/jobs/slices.js';
import { recording } from '../../storage/decision.js';
import type { StoreWith } from '../../storage/interfaces.js';
import type { Actor } from '../access/actor.js';
import { owns, requireOwned } from '../access/teams.js';
import { type Context, operationsOn } from '../operation.js';
import type { View } from './view.js';
import { VIEW_DEFINITION, type ViewDefinition } from './view-definition.js';
import { viewFinder } from './visible-views.js';

interface Services {
  readonly store: StoreWith<'env' | 'metastore'>;
  /** Sets one view, with all the checks of `apply`. */
  readonly applyView: (actor: Actor, name: string, definition: ViewDefinition) => Promise<unknown>;
}

const operation = operationsOn<Services>();

const VIEW_INFO = result({
  name: text,
  sql: text,
  description: text,
  /** Types by name. */
  parameters: record(text),
  /** If a manager set it: the patterns whose managers may change it. */
  manage: list(text).optional(),
});
export interface ViewInfo extends Result<typeof VIEW_INFO> {}

export function infoOfView({ id: name, sql, description, parameters, owner }: View): ViewInfo {
  return { name, sql, description, parameters, ...(owner && { manage: owner.manage }) };
}

/** Whether the caller may query the view, or change it. */
function knowing({ store, actor }: Context<Services>): (view: View) => boolean {
  const find = viewFinder(store.metastore.applied, actor);
  return (view) => owns(actor, view) || find(view.id) !== undefined;
}

function describeView(context: Context<Services>, name: string): ViewInfo {
  const view = context.store.metastore.applied.views.get(String(name));
  if (view !== undefined && knowing(context)(view)) return infoOfView(view);
  throw new TallyhouseError('not-found', `There is no view ${shown(name)}.`);
}

export const VIEW_OPERATIONS = {
  /** Creates or replaces a view. It reads with the rights of whoever queries it. */
  setView: operation({
    route: 'PUT /v1/views/{name}',
    summary: 'Creates or replaces a view: a named SELECT, which may have parameters.',
    access: 'manager',
    body: VIEW_DEFINITION,
    answer: VIEW_INFO,
    async run(context, name: string, definition: ViewDefinition) {
      await context.applyView(context.actor, name, definition);
      return describeView(context, name);
    },
  }),

  /** In order of name. */
  views: operation({
    route: 'GET /v1/views',
    summary: 'Lists the views that the token may query or change.',
    access: 'tenant',
    answeredBy: 'any',
    answer: VIEW_INFO,
    listedAs: 'views',
    async run(context) {
      const { env, metastore } = context.store;
      const known = slicedFilter(metastore.applied.views.values(), knowing(context));
      return (await inSlices(env.host.clock, known, context.actor)).map(infoOfView);
    },
  }),

  view: operation({
    route: 'GET /v1/views/{name}',
    summary: 'Gives a view.',
    access: 'tenant',
    answeredBy: 'any',
    answer: VIEW_INFO,
    run: describeView,
  }),

  deleteView: operation({
    route: 'DELETE /v1/views/{name}',
    summary: 'Deletes a view.',
    access: 'manager',
    async run({ store, actor }, name: string) {
      await store.metastore.administer(actor.id, ({ views }) =>
        recording(
          { remove: { views: [requireOwned(actor, views, 'view', name).id] } },
          { action: 'view.delete', target: name },
        ),
      );
    },
  }),
};
