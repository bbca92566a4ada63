import type { Firestore } from 'firebase-admin/firestore';
import pRetry from 'p-retry';
import type { Usage } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { asInstance, type Instance, type Sdk, viewOf } from './firestore-channel.ts';
import { statusOf, translate } from './firestore-errors.ts';
import { Meter } from './firestore-meter.ts';
import { Ramp } from './firestore-ramp.ts';
import { STATUS } from './firestore-wire.ts';

/** The milliseconds within which the database must answer. */
export const PATIENCE = 8000;

/** What the parts of the Firestore store share. */
export interface FirestoreConnection {
  /** The user's own instance. */
  readonly instance: Instance;
  /**
   * The same database for shelflife's own work. Each request through it is counted in `usage`, fails within seconds
   * where the SDK would retry for minutes, and is never repeated if it may have written.
   */
  readonly db: Firestore;
  readonly sdk: Sdk;
  readonly label: string;
  /** Runs work on `db`, and translates its failure. */
  call<T>(work: () => Promise<T>): Promise<T>;
  /** The pace that all deletes in one collection share. */
  ramp(collection: string): Ramp;
  usage(): Usage;
}

const CONTENTION_RETRY = {
  retryCodes: [STATUS.ABORTED],
  backoffSettings: {
    initialRetryDelayMillis: 50,
    retryDelayMultiplier: 2,
    maxRetryDelayMillis: 1000,
    initialRpcTimeoutMillis: PATIENCE,
    rpcTimeoutMultiplier: 1,
    maxRpcTimeoutMillis: PATIENCE,
    totalTimeoutMillis: PATIENCE,
  },
};

function impatient(instance: Instance, meter: Meter): Instance {
  /** The listeners whose last stream has brought nothing. */
  const unanswered = new Set<string>();
  let signedIn = false;
  const checkOpen = (): void => {
    if (!instance._clientPool.terminated) return;
    throw new ShelflifeError('CLOSED', 'The Firestore instance has been terminated.', {
      hint: 'Call shelf.close() before terminate().',
    });
  };

  return viewOf(instance, {
    // From firebase-admin 14 on, a request by a client that finds no credentials ends the process.
    async initializeIfNeeded(tag) {
      await instance.initializeIfNeeded(tag);
      if (signedIn) return;
      checkOpen();
      await instance._clientPool.run(tag, false, async (client) => client.initialize?.());
      signedIn = true;
    },

    createCallOptions(this: Instance, method, retryCodes) {
      const options = instance.createCallOptions.call(this, method);
      if (method === 'listen') return options;
      // An aborted write has certainly not happened. After any other failure it may have.
      if (retryCodes?.includes(STATUS.ABORTED)) return { ...options, retry: CONTENTION_RETRY };
      return { ...options, timeout: PATIENCE, retry: null, retryRequestOptions: { retries: 0, noResponseRetries: 0 } };
    },

    _retry: (_method, _tag, attempt) =>
      pRetry(
        () => {
          checkOpen();
          return attempt();
        },
        { retries: 1, minTimeout: 100, shouldRetry: ({ error }) => statusOf(error) === STATUS.UNAVAILABLE },
      ),

    async request(method, request, tag, retryCodes) {
      checkOpen();
      const reply = await instance.request.call(this, method, request, tag, retryCodes);
      meter.countReply(method, request, reply);
      return reply;
    },

    async requestStream(method, bidirectional, request, tag) {
      // A listener may resume a broken stream. If that fails too, it must say so and not go quietly out of date.
      if (bidirectional && unanswered.delete(tag)) {
        throw Object.assign(new Error('A listener lost its connection.'), { code: STATUS.UNAVAILABLE });
      }
      const stream = await instance.requestStream.call(this, method, bidirectional, request, tag);
      if (bidirectional) {
        unanswered.add(tag);
        stream.once('data', () => unanswered.delete(tag));
      }
      meter.countStream(request, stream);
      return stream;
    },
  });
}

export function connect(firestore: Firestore): FirestoreConnection {
  const instance = asInstance(firestore);
  const meter = new Meter();
  const ramps = new Map<string, Ramp>();
  const { projectId = '(default project)' } = instance.toJSON();
  const label = `firestore://${projectId}${instance.databaseId === '(default)' ? '' : `/${instance.databaseId}`}`;
  return {
    instance,
    db: impatient(instance, meter),
    sdk: instance.constructor as unknown as Sdk,
    label,
    async call(work) {
      try {
        return await work();
      } catch (error) {
        throw translate(error, label);
      }
    },
    ramp(collection) {
      const ramp = ramps.get(collection) ?? new Ramp();
      ramps.set(collection, ramp);
      return ramp;
    },
    usage: () => meter.usage,
  };
}
