import {
  DiscardPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamClient,
  type JetStreamManager,
  jetstreamManager,
  RetentionPolicy,
  StorageType,
  type StreamInfo,
} from '@nats-io/jetstream';
import {
  AuthorizationError,
  connect,
  credsAuthenticator,
  type NatsConnection,
} from '@nats-io/transport-node';
import { codeOf, messageOf, TallyhouseError } from '../errors/tallyhouse-error.js';
import type { StreamAddress } from './stream-address.js';

/** A server that is stopped holds its connections open, so only silence shows it. */
const ANSWER_MS_MAX = 1000;
const PING_INTERVAL_MS = 700;
const RECONNECT_MS = 100;
/** For calls that are rare, and may take a while. */
const ADMIN_MS_MAX = 5000;
const MESSAGE_BYTES_MAX = 1024 * 1024;
/** NATS counts its own headers toward a message's size. */
const HEADERS_BYTES = 1024;
/** The oldest that is known to keep a replica's messages coming after its server has hung. */
export const SOUND_VERSION = '2.10.27';

export interface Extent {
  readonly firstSeq: number;
  readonly lastSeq: number;
  readonly messages: number;
  readonly bytes: number;
  readonly replicas: number;
}

/** What nodes say to each other beside the stream. None of it is stored. */
export type Topic = 'appended' | 'end' | 'alive' | 'relay';

const hasCode = (error: unknown, code: number): boolean =>
  error instanceof JetStreamApiError && error.code === code;
const bufferOf = ({ buffer, byteOffset, length }: Uint8Array): Buffer =>
  Buffer.from(buffer, byteOffset, length);

/** One stream on a NATS cluster. Each call is one attempt, and fails as `unavailable`. */
export class JetStream {
  readonly name: string;
  readonly #address: StreamAddress;
  readonly #connection: NatsConnection;
  readonly #quick: JetStreamManager;
  readonly #admin: JetStreamManager;
  readonly #client: JetStreamClient;

  /** `creds` is a file of NATS's credentials. */
  static async connect(address: StreamAddress, creds?: Buffer): Promise<JetStream> {
    const servers = [...address.servers];
    const connection = await connect({
      ...{ servers, ...address.login, name: 'tallyhouse', timeout: ANSWER_MS_MAX },
      ...{ pingInterval: PING_INTERVAL_MS, maxPingOut: 2, maxReconnectAttempts: -1 },
      ...{ reconnectTimeWait: RECONNECT_MS, reconnectJitterTLS: RECONNECT_MS, ignoreAuthErrorAbort: true },
      ...(address.needsTls && { tls: {} }),
      ...(creds && { authenticator: credsAuthenticator(creds) }),
      noAsyncTraces: true,
    }).catch((error: unknown) => {
      const type = error instanceof AuthorizationError ? 'unauthorized' : 'unavailable';
      throw new TallyhouseError(
        type,
        `Cannot connect to NATS at ${servers}: ${messageOf(error) || codeOf(error)}.`,
      );
    });
    if (servers.length > 1 && !connection.info?.cluster) {
      await connection.close();
      const message = `The NATS servers at ${servers} are not one cluster, so each would keep a log of its own.`;
      throw new TallyhouseError('invalid-argument', message);
    }
    const manager = (timeout: number): Promise<JetStreamManager> =>
      jetstreamManager(connection, { checkAPI: false, timeout });
    return new JetStream(address, connection, await manager(ANSWER_MS_MAX), await manager(ADMIN_MS_MAX));
  }

  private constructor(
    address: StreamAddress,
    connection: NatsConnection,
    quick: JetStreamManager,
    admin: JetStreamManager,
  ) {
    this.name = address.name;
    this.#address = address;
    this.#connection = connection;
    this.#quick = quick;
    this.#admin = admin;
    this.#client = quick.jetstream();
  }

  get messageBytesMax(): number {
    return (
      Math.min(this.#connection.info?.max_payload ?? MESSAGE_BYTES_MAX, MESSAGE_BYTES_MAX) - HEADERS_BYTES
    );
  }

  /** The version of the server at hand, if it is in a cluster and older than `SOUND_VERSION`. */
  get unsoundVersion(): string | undefined {
    const { cluster, version = SOUND_VERSION } = this.#connection.info ?? {};
    return cluster && version.localeCompare(SOUND_VERSION, 'en', { numeric: true }) < 0 ? version : undefined;
  }

  /** The description that it was created with. Undefined if there is no such stream. */
  async owner(): Promise<string | undefined> {
    const config = (await this.#info())?.config;
    if (config === undefined) return undefined;
    const isBounded = config.max_msgs > 0 || config.max_bytes > 0;
    if (
      config.max_age > 0 ||
      (isBounded && config.discard === DiscardPolicy.Old) ||
      (config.max_msgs_per_subject > 0 && !config.discard_new_per_subject) ||
      config.retention !== RetentionPolicy.Limits
    ) {
      const message = `The stream ${this.name} drops old messages by itself, which would lose rows.`;
      throw new TallyhouseError(
        'invalid-argument',
        `${message} Give it the retention "limits", and no limit.`,
      );
    }
    return config.description ?? '';
  }

  /** Several nodes may do this at once. */
  async create(owner: string): Promise<void> {
    const { replicas = this.#connection.info?.cluster ? 3 : 1 } = this.#address;
    await this.#attempt(() =>
      this.#admin.streams.add({
        ...{ name: this.name, description: owner, subjects: [this.#subject('log')], num_replicas: replicas },
        // A stream that is full must refuse, and not forget.
        ...{ storage: StorageType.File, discard: DiscardPolicy.New, deny_delete: true, allow_direct: true },
      }),
    );
  }

  /** Undefined if there is no such stream. */
  async extent(): Promise<Extent | undefined> {
    const info = await this.#info();
    if (info === undefined) return undefined;
    // Any replica then answers with what it has, and one that is behind would look like a loss.
    if (info.cluster !== undefined && !info.cluster.leader)
      throw new TallyhouseError('unavailable', `The stream ${this.name} on NATS has no leader.`);
    const { first_seq: firstSeq, last_seq: lastSeq, messages, bytes } = info.state;
    return { firstSeq, lastSeq, messages, bytes, replicas: info.config.num_replicas };
  }

  /** Stores a message only right after `lastSeq`. False if another is there. After a failure, either may be so. */
  append(message: Buffer, lastSeq: number): Promise<boolean> {
    const options = { expect: { lastSequence: lastSeq }, retries: 1, timeout: ANSWER_MS_MAX };
    return this.#attempt(async () => {
      try {
        return (await this.#client.publish(this.#subject('log'), message, options)).seq === lastSeq + 1;
      } catch (error) {
        if (hasCode(error, JetStreamApiCodes.StreamWrongLastSequence)) return false;
        throw error;
      }
    });
  }

  /** It needs no consumer, which would live on one server and stall with it. */
  get(seq: number): Promise<Buffer | undefined> {
    return this.#attempt(async () => {
      // The nearest replica is cheaper to ask than the stream's leader, and may be behind it.
      const message =
        (await this.#quick.direct.getMessage(this.name, { seq }).catch(() => null)) ??
        (await this.#quick.streams.getMessage(this.name, { seq }));
      return message === null ? undefined : bufferOf(message.data);
    });
  }

  async purgeBefore(seq: number): Promise<void> {
    await this.#attempt(() => this.#admin.streams.purge(this.name, { seq }));
  }

  /** NATS may elect a replica that lacks messages which another has. False if no other was asked to lead. */
  askForAnotherLeader(): Promise<boolean> {
    return this.#connection
      .request(`$JS.API.STREAM.LEADER.STEPDOWN.${this.name}`, undefined, { timeout: ANSWER_MS_MAX })
      .then((answer) => answer.json<{ success?: boolean }>().success === true)
      .catch(() => false);
  }

  tell(topic: Topic, text: string): void {
    if (!this.#connection.isClosed()) this.#connection.publish(this.#subject(topic), text);
  }

  /** Undefined if nobody answers. */
  ask(topic: Topic, question?: Buffer): Promise<string | undefined> {
    const timeout = topic === 'relay' ? ADMIN_MS_MAX : ANSWER_MS_MAX;
    return this.#connection.request(this.#subject(topic), question, { timeout }).then(
      (answer) => answer.string(),
      () => undefined,
    );
  }

  /** Until the result is called. A failure sends no answer. */
  listen(topic: Topic, answer: (question: Buffer) => Promise<string>): () => void {
    const subscription = this.#connection.subscribe(this.#subject(topic), {
      callback(error, message) {
        if (error !== null) return;
        answer(bufferOf(message.data))
          .then((text) => message.respond(text))
          .catch(() => {});
      },
    });
    return () => subscription.unsubscribe();
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #subject(topic: Topic | 'log'): string {
    return `tallyhouse.${this.name}.${topic}`;
  }

  #info(): Promise<StreamInfo | undefined> {
    return this.#attempt(() =>
      this.#quick.streams.info(this.name).catch((error: unknown) => {
        if (hasCode(error, JetStreamApiCodes.StreamNotFound)) return undefined;
        throw error;
      }),
    );
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw new TallyhouseError(
        'unavailable',
        `The stream ${this.name} on NATS failed: ${messageOf(error)}.`,
      );
    }
  }
}
