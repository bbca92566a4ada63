import type { Transaction } from 'firebase-admin/firestore';
import { ShelflifeError } from '../../../policy/error.ts';
import type { Instance } from '../firestore-channel.ts';

type Method = (...args: unknown[]) => unknown;

/** The instances that `shelf.guard` has made. */
export const guardedViews = new WeakSet<object>();
const fenced = new WeakSet<object>();

/** A query is run by its own instance, and so stays guarded wherever it goes. */
function isGuardedReference(value: unknown): boolean {
  const { firestore, listCollections } = (value ?? {}) as { firestore?: object; listCollections?: unknown };
  return listCollections !== undefined && firestore !== undefined && guardedViews.has(firestore);
}

/** Has these methods of `target` throw when they are given a guarded reference. */
function fence<T extends object>(target: T, methods: readonly string[], instead: string): T {
  for (const name of methods) {
    const method = (target as Record<string, Method>)[name] as Method;
    function checked(this: object, ...args: unknown[]): unknown {
      // A guarded instance inherits these from the plain one.
      if (guardedViews.has(this) || !(name === 'getAll' ? args : [args[0]]).some(isGuardedReference)) {
        return method.apply(this, args);
      }
      throw new ShelflifeError('USAGE', `${name}() of an unguarded instance would ignore this reference's guard.`, {
        hint: `Use shelf.guard(db).${instead}(), or ref.firestore.${instead}().`,
      });
    }
    Object.defineProperty(target, name, { value: checked, configurable: true, writable: true });
  }
  return target;
}

/**
 * `db.runTransaction((t) => t.get(guardedRef))` takes only the path from the reference, and would quietly read an
 * expired document. This has the user's instance refuse that. For any other reference it behaves as before.
 */
export function refuseMixing(instance: Instance): void {
  if (fenced.has(instance)) return;
  fenced.add(instance);
  fence(instance, ['getAll'], 'getAll');

  const writes = ['create', 'set', 'update', 'delete'];
  const { batch, bulkWriter, runTransaction } = instance;
  const replacements = {
    batch(this: Instance) {
      return guardedViews.has(this) ? batch.call(this) : fence(batch.call(this), writes, 'batch');
    },
    bulkWriter(this: Instance, ...options: Parameters<typeof bulkWriter>) {
      const writer = bulkWriter.apply(this, options);
      return guardedViews.has(this) ? writer : fence(writer, writes, 'bulkWriter');
    },
    runTransaction(this: Instance, ...[work, options]: Parameters<typeof runTransaction>) {
      const fencedWork = (transaction: Transaction): Promise<unknown> =>
        work(fence(transaction, ['get', 'getAll', ...writes], 'runTransaction'));
      return runTransaction.call(
        this,
        guardedViews.has(this) || typeof work !== 'function' ? work : fencedWork,
        options,
      );
    },
  };
  for (const [name, value] of Object.entries(replacements)) {
    Object.defineProperty(instance, name, { value, configurable: true, writable: true });
  }
}
