/**
 * An operation is declared once, beside its feature. The library's method, the route, its OpenAPI, and the clients of
 * the CLI and of the console are all derived from that. CONTRIBUTING.md walks through an example.
 *
 * A method's arguments are the route's path values in order, then its body if it has one, then its options:
 *
 *     attach('old', definition, { dryRun: true })    PUT /v1/attachments/old?dry_run=true    definition
 *
 * An operation that departs from this says how, in `serve` for the server and in `send` for the remote client.
 */

import type { z } from 'zod';
import type {
  AnsweredBy,
  Media,
  PathArguments,
  PathValues,
  RouteText,
  TextAnswer,
} from '../base/contract/route.js';
import type { Actor } from './access/actor.js';

/** What a handler is given: the parts of the store that its feature asks for, and who is calling. */
export type Context<Services> = Services & {
  readonly actor: Actor;
  /** Only in a request to the server. It gives a signal that aborts when the client goes away. */
  readonly clientGone?: () => AbortSignal;
};

/** A request that has passed its operation's schemas. */
export interface CheckedRequest<Services, Route, Query, Body> {
  readonly context: Context<Services>;
  readonly url: string;
  readonly path: PathValues<Route>;
  readonly query: z.output<Query>;
  readonly body: z.input<Body>;
}

export interface Operation<
  Services,
  Route,
  Args extends unknown[],
  Result,
  Query,
  Body,
  Answer,
  List,
  Served,
  Only,
> {
  readonly route: Route;
  /** In OpenAPI. By default the method's name, and for a GET `getPlan` from `plan`, or `listPlans` from `plans`. */
  readonly operationId?: string;
  readonly summary: string;
  /**
   * By default `admin`. With `billing` or `manager` a token with that right may call it too, and with `tenant` any token. `run` must
   * then keep each to what is its own.
   */
  readonly access?: 'admin' | 'billing' | 'manager' | 'tenant';
  /** By default the leader. */
  readonly answeredBy?: AnsweredBy;
  /** A `route` that has no method in the library, or a `method` whose route another operation serves. */
  readonly only?: Only;

  /** The options of the URL, where `dryRun` is written `dry_run`. */
  readonly query?: Query;
  /** The server checks it before `run`. The library does not, so `run` must check what it is given too. */
  readonly body?: Body;
  /** For a large document, whose records and lists may be of any length. It is read and checked in slices. */
  readonly bodyBytesMax?: number;
  /** Its options have a `signal`, which the server aborts when the client goes away. */
  readonly takesSignal?: boolean;
  /** Without one, the route answers 204. */
  readonly answer?: Answer;
  /** The result is a list of `answer`s, which the route gives under this key. */
  readonly listedAs?: List;

  readonly run: (context: Context<Services>, ...args: Args) => Result;

  /**
   * A change made with `store.administer` is audited by its own log entry. This is for any other act. Its row is
   * written before `run`, so that an act that fails midway is on record too.
   */
  readonly audit?: {
    readonly action: string;
    target?(...args: NoInfer<Args>): string;
    /** For housekeeping that changes no answer, which the program that opened the store does unrecorded. */
    readonly onlyWithToken?: boolean;
  };

  /** Answers a request. `call` is the operation as the library has it, with its access check and its audit. */
  serve?(
    request: CheckedRequest<Services, Route, Query, Body>,
    call: (...args: Args) => Promise<Awaited<Result>>,
  ): Promise<Served>;
  /** Makes the request for a call. The path values are still the first arguments. */
  readonly send?: NoInfer<
    (
      request: (parts: { query?: object; body?: object }) => Promise<Awaited<Result>>,
      ...args: Args
    ) => Promise<Awaited<Result>>
  >;
}

/** The type of `Served` for an operation without `serve`. */
type Unserved = 'no serve';

/** What a route gives as JSON, before a list is put under its key. */
export type Answered<Result, Served> = [Served] extends [Unserved]
  ? Awaited<Result>
  : Exclude<Served, TextAnswer>;

type Described<Answer, List> = Answer extends z.ZodType
  ? List extends string
    ? readonly z.output<Answer>[]
    : z.output<Answer>
  : unknown;

type UsualArguments<Route, Query, Body> = [
  ...PathArguments<Route>,
  ...(Body extends z.ZodObject ? [z.input<Body>] : []),
  ...(Query extends z.ZodObject ? [z.output<Query>] : []),
];

/** Gives a sentence in place of an operation whose parts do not fit, and the table of operations refuses that. */
type Checked<Declared, Given, Args, Served, Actual, Expected> = [Actual] extends [Expected]
  ? [Served, Given] extends [Unserved, Args] | [Exclude<Served, Unserved>, unknown]
    ? Declared
    : 'run must take the path values, then the body, then the options'
  : 'the result must fit the schema in answer';

/** `const operation = operationsOn<Services>()` starts a feature's table. `Services` is what its handlers use. */
export function operationsOn<Services>() {
  return <
    Route extends RouteText,
    Args extends unknown[],
    Result,
    Query extends z.ZodObject | undefined = undefined,
    Body extends z.ZodObject | undefined = undefined,
    Answer extends z.ZodType | Media | undefined = undefined,
    List extends string | undefined = undefined,
    Served = Unserved,
    Only extends 'route' | 'method' | undefined = undefined,
  >(
    operation: Operation<Services, Route, Args, Result, Query, Body, Answer, List, Served, Only>,
  ) =>
    operation as Checked<
      typeof operation,
      Only extends 'method' ? Args : UsualArguments<Route, Query, Body>,
      Args,
      Served,
      Answered<Result, Served>,
      Described<Answer, List>
    >;
}
