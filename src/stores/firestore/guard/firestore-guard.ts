// The guard sits between the SDK and the network. A guarded handle is the SDK's own object on a view of the instance
// whose requests pass through here, so all that is reached from it is guarded too, and a kind of request that is not
// known here is refused.
import type { Core } from '../../../engine/core.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { asInstance, type Instance, type Sdk, viewOf } from '../firestore-channel.ts';
import type { FirestoreConnection } from '../firestore-connection.ts';
import type { AggregationRequest, GetRequest, ListenRequest, QueryRequest, WriteRequest } from '../firestore-wire.ts';
import { Coverage } from './coverage.ts';
import { runAggregation } from './guarded-aggregates.ts';
import { getDocuments, listDocuments } from './guarded-gets.ts';
import { listen } from './guarded-listeners.ts';
import { refuse, runQuery } from './guarded-queries.ts';
import { batchWrite, commit } from './guarded-writes.ts';
import { guardedViews, refuseMixing } from './mixing.ts';

/** Requests that neither give nor change a document. */
const HARMLESS = new Set(['beginTransaction', 'rollback', 'listCollectionIds', 'partitionQueryStream']);

/** What a reference, a query or an aggregate query is made of. */
interface Handle {
  readonly _firestore?: Instance;
  readonly _path?: object;
  readonly _queryOptions?: object;
  readonly _query?: Handle;
}

const views = new WeakMap<Core, WeakMap<Instance, Instance>>();

function checkHarmless(method: string): void {
  if (!HARMLESS.has(method)) refuse(method, 'shelflife does not know this request', 'Use the unguarded handle.');
}

function guardInstance(instance: Instance, core: Core): Instance {
  const coverage = new Coverage(core, instance);
  const view = viewOf(instance, {
    async request(method, request, tag, retryCodes) {
      if (method === 'commit') return commit(coverage, request as WriteRequest, tag, retryCodes);
      if (method === 'batchWrite') return batchWrite(coverage, request as WriteRequest, tag, retryCodes);
      if (method === 'listDocuments')
        return listDocuments(coverage, request as Parameters<typeof listDocuments>[1], tag);
      checkHarmless(method);
      return instance.request(method, request, tag, retryCodes);
    },
    async requestStream(method, bidirectional, request, tag) {
      if (method === 'batchGetDocuments') return getDocuments(coverage, request as GetRequest, tag);
      if (method === 'runQuery') return runQuery(coverage, request as QueryRequest, tag);
      if (method === 'runAggregationQuery') return runAggregation(coverage, request as AggregationRequest, tag);
      if (method === 'listen')
        return listen(coverage, instance.constructor as unknown as Sdk, request as ListenRequest);
      checkHarmless(method);
      return instance.requestStream(method, bidirectional, request, tag);
    },
  });
  guardedViews.add(view);
  refuseMixing(instance);

  return Object.defineProperties(view, {
    // References that are stored in documents come back guarded.
    _serializer: { get: () => Reflect.construct(instance._serializer.constructor, [view]) },
    // The writer that recursiveDelete() keeps must be this view's own.
    _bulkWriter: { value: undefined, writable: true },
    settings: { value: instance.settings.bind(instance) },
    terminate: { value: instance.terminate.bind(instance) },
  });
}

function viewFor({ instance: own, label }: FirestoreConnection, firestore: unknown, core: Core): Instance {
  const given = asInstance(firestore);
  const instance: Instance = guardedViews.has(given) ? Object.getPrototypeOf(given) : given;
  const projects = [own, instance].flatMap((one) => one.toJSON().projectId ?? []);
  if (instance.databaseId !== own.databaseId || new Set(projects).size > 1) {
    throw new ShelflifeError('USAGE', `This handle belongs to another database than ${label}.`, {
      hint: 'Guard it with a shelf on its own database.',
    });
  }
  const known = views.get(core) ?? new WeakMap<Instance, Instance>();
  const view = known.get(instance) ?? guardInstance(instance, core);
  views.set(core, known.set(instance, view));
  return view;
}

/** A Firestore instance, a reference, a query or an aggregate query, on which expired documents are absent. */
export function guardFirestore(connection: FirestoreConnection, handle: unknown, core: Core): unknown {
  const { _firestore, _path, _queryOptions, _query } = (handle ?? {}) as Handle;
  const like = (...parts: unknown[]): unknown => Object.assign(Object.create(Object.getPrototypeOf(handle)), ...parts);
  if (typeof handle === 'object' && handle !== null && 'collectionGroup' in handle)
    return viewFor(connection, handle, core);
  if (_query && '_aggregates' in (handle as object)) {
    return like(handle, { _query: guardFirestore(connection, _query, core) });
  }
  if (_firestore && _path) return like(handle, { _firestore: viewFor(connection, _firestore, core) });
  if (_firestore && _queryOptions) {
    const view = viewFor(connection, _firestore, core);
    return like(Reflect.construct((view.constructor as unknown as Sdk).Query, [view, _queryOptions]));
  }
  throw new ShelflifeError('USAGE', 'This is not a Firestore instance, reference or query of the Admin SDK.', {
    hint: 'For a transaction or a batch, guard the instance: shelf.guard(db).runTransaction(…).',
  });
}
