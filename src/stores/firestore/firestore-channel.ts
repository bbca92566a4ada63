import type { Duplex } from 'node:stream';
import type { Firestore } from 'firebase-admin/firestore';
import { ShelflifeError } from '../../policy/error.ts';
import type { Value } from './firestore-wire.ts';

/**
 * The methods through which every reference, query, batch and transaction of a Firestore instance reaches the
 * database. Google's SDK does not publish them, so all that shelflife assumes of them is declared here.
 */
export interface Channel {
  request(method: string, request: object, tag: string, retryCodes?: number[]): Promise<unknown>;
  /** The stream comes paused. `tag` is the same for each attempt of one operation or listener. */
  requestStream(method: string, bidirectional: boolean, request: object, tag: string): Promise<Duplex>;
  createCallOptions(method: string, retryCodes?: number[]): object;
  _retry<T>(method: string, tag: string, attempt: () => Promise<T>): Promise<T>;
  toJSON(): { projectId?: string };
  initializeIfNeeded(tag: string): Promise<void>;
  registerListener(): void;
  unregisterListener(): void;
  readonly _serializer: { encodeValue(value: unknown): Value; decodeValue(value: Value): unknown };
  readonly _clientPool: {
    readonly terminated?: boolean;
    /** The in-memory clients that tests put in the pool have no `initialize`. */
    run(tag: string, grpc: boolean, work: (client: { initialize?(): unknown }) => Promise<unknown>): Promise<unknown>;
  };
}

export type Instance = Firestore & Channel;

/** The SDK's classes. Its main class carries them, so these are from the very copy that the user has. */
export type Sdk = Pick<
  typeof import('firebase-admin/firestore'),
  'AggregateField' | 'FieldPath' | 'FieldValue' | 'Filter' | 'GeoPoint' | 'Query' | 'Timestamp' | 'v1'
>;

const METHODS = ['request', 'requestStream', 'createCallOptions', '_retry', 'initializeIfNeeded'] as const;

export function asInstance(firestore: unknown): Instance {
  const instance = firestore as Instance | undefined;
  if (typeof instance?.collectionGroup !== 'function') {
    throw new ShelflifeError('USAGE', 'This is not a Firestore instance of the Admin SDK.', {
      hint: "Pass getFirestore() from 'firebase-admin/firestore'.",
    });
  }
  if (METHODS.some((method) => typeof instance[method] !== 'function')) {
    throw new ShelflifeError('UNSUPPORTED', 'shelflife does not know this version of the Firestore SDK.', {
      hint: 'Upgrade shelflife, or use firebase-admin 13 or 14.',
    });
  }
  return instance;
}

/**
 * An instance with the connections, credentials and settings of `instance`, and some of its channel replaced.
 * All that is reached from it, down to the references in its snapshots, uses that channel. `instance` is not changed.
 */
export function viewOf(instance: Instance, channel: Partial<Channel>): Instance {
  return Object.assign(Object.create(instance), {
    initializeIfNeeded: (tag: string) => instance.initializeIfNeeded(tag),
    // So that the user's terminate() reports an open listener, rather than waiting for it for ever.
    registerListener: () => instance.registerListener(),
    unregisterListener: () => instance.unregisterListener(),
    ...channel,
  });
}
