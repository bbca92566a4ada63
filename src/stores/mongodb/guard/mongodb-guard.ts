import type { Collection, Db, Document } from 'mongodb';
import type { Core } from '../../../engine/core.ts';
import { facade } from '../../../engine/facade.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { guardBuilder } from './bulk-builder.ts';
import { bulkWrite, insertMany } from './bulk-write.ts';
import { AGGREGATE, FIND, guardCursor } from './cursor.ts';
import { checkHiddenMatches } from './hidden-matches.ts';
import { expiredFilters, hide, nowIn } from './hiding.ts';
import { HARMLESS_ON_COLLECTION } from './method-lists.ts';
import { findOne } from './point-read.ts';
import { refusal } from './refusal.ts';
import { type CallOptions, policiesOf, type Scope, type Write } from './scope.ts';
import { writeOne } from './single-write.ts';
import { checkViews } from './views.ts';

// biome-ignore lint/suspicious/noExplicitAny: the driver's overloads are passed through, not restated.
type Method = (scope: Scope, ...args: any[]) => unknown;

const call = ({ handle }: Scope, name: string, ...args: unknown[]): Promise<unknown> =>
  (handle as Document)[name](...args);

/** A method that takes a filter and then options, and writes no record. */
const filtered =
  (name: string, absent?: Document): Method =>
  async (scope, filter = absent, options) =>
    call(scope, name, hide(scope, filter, await nowIn(scope)), options);

/** A check gives a promise only when it has to ask the server, which is rare. */
const after = (check: Promise<unknown> | undefined, go: () => unknown): unknown => (check ? check.then(go) : go());

const reading =
  (method: Method): Method =>
  (scope, ...args) =>
    after(checkViews(scope), () => method(scope, ...args));

const checkMatches = (scope: Scope, name: string, filter: unknown, options?: CallOptions): Promise<void> | undefined =>
  checkHiddenMatches(scope, [{ name, model: { ...options, filter } }], options ?? {});

const deleting =
  (name: string): Method =>
  (scope, filter = {}, options) =>
    after(checkMatches(scope, name, filter, options), () => filtered(name)(scope, filter, options));

const changing =
  (name: string, kind: Write['kind'], many = false): Method =>
  (scope, filter, change, options) =>
    after(checkMatches(scope, name, filter, options), () =>
      writeOne(scope, { kind, filter, change, many, options: options ?? {} }, (write) =>
        call(scope, name, write.filter, write.change, options),
      ),
    );

/** The collection's own figure, less the expired records, which the policy's index counts without a scan. */
async function estimatedDocumentCount(scope: Scope, options?: CallOptions): Promise<number> {
  const all = await scope.handle.estimatedDocumentCount(options);
  const expired = expiredFilters(scope, policiesOf(scope), await nowIn(scope));
  if (expired.length === 0) return all;
  return Math.max(0, Number(all) - Number(await scope.handle.countDocuments({ $or: expired }, options)));
}

async function rename(scope: Scope, name: string, options?: CallOptions): Promise<unknown> {
  const { handle, core, db } = scope;
  if (policiesOf(scope).length > 0 || core.covering(name).length > 0) throw refusal('rename()');
  return mongodbGuard(await handle.rename(name, options), core, db);
}

const METHODS = Object.entries<Method>({
  findOne: reading(findOne),
  find: (scope, filter, options) => guardCursor(scope, FIND, scope.handle.find(filter, options)),
  aggregate: (scope, pipeline, options) => guardCursor(scope, AGGREGATE, scope.handle.aggregate(pipeline, options)),
  count: reading(filtered('count', {})),
  countDocuments: reading(filtered('countDocuments', {})),
  estimatedDocumentCount: reading(estimatedDocumentCount),
  distinct: reading(async (scope, key, filter, options) =>
    call(scope, 'distinct', key, hide(scope, filter ?? {}, await nowIn(scope)), options),
  ),

  insertOne: (scope, change, options) =>
    writeOne(scope, { kind: 'insert', change, options: options ?? {} }, (write) =>
      call(scope, 'insertOne', write.change, options),
    ),
  insertMany: (scope, documents, options) => insertMany(scope, documents, options ?? {}),
  updateOne: changing('updateOne', 'update'),
  updateMany: changing('updateMany', 'update', true),
  findOneAndUpdate: changing('findOneAndUpdate', 'update'),
  replaceOne: changing('replaceOne', 'replace'),
  findOneAndReplace: changing('findOneAndReplace', 'replace'),
  deleteOne: deleting('deleteOne'),
  deleteMany: deleting('deleteMany'),
  findOneAndDelete: filtered('findOneAndDelete'),
  bulkWrite: (scope, operations, options) => bulkWrite(scope, operations, options ?? {}),
  initializeOrderedBulkOp: (scope, options) =>
    guardBuilder(scope, scope.handle.initializeOrderedBulkOp(options), options),
  initializeUnorderedBulkOp: (scope, options) =>
    guardBuilder(scope, scope.handle.initializeUnorderedBulkOp(options), options),

  rename,
  watch(scope, ...args) {
    if (policiesOf(scope).length > 0) throw refusal('watch()');
    return scope.handle.watch(...args);
  },
});

function checkHandle(handle: unknown, database: string): Collection {
  const { collectionName, dbName, find, conn, modelName } = (handle ?? {}) as Document;
  if (typeof collectionName !== 'string' || typeof dbName !== 'string' || typeof find !== 'function') {
    const hint =
      conn || modelName ? "For Mongoose, use the plugin in 'shelflife/mongoose'." : "Pass db.collection('name').";
    throw new ShelflifeError('USAGE', 'On MongoDB, guard() takes a collection of the driver.', { hint });
  }
  if (dbName !== database) {
    throw new ShelflifeError(
      'USAGE',
      `The collection "${collectionName}" is in the database "${dbName}", but the policies are for "${database}".`,
      { hint: 'Make one shelflife() for each database.' },
    );
  }
  return handle as Collection;
}

const guardedFor = new WeakMap<object, Core>();

/** The driver's collection, in which expired records are absent. `db` is the store's own database. */
export function mongodbGuard(given: unknown, core: Core, db: Db): Collection {
  const handle = checkHandle(given, db.databaseName);
  if (guardedFor.get(handle) === core) return handle;
  const scope: Scope = { handle, core, db };
  const methods = Object.fromEntries(METHODS.map(([name, method]) => [name, method.bind(undefined, scope)]));
  const guard = facade(handle, methods, HARMLESS_ON_COLLECTION);
  guardedFor.set(guard, core);
  return guard;
}
