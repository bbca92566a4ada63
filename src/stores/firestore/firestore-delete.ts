import type { DocumentSnapshot } from 'firebase-admin/firestore';
import type { ShelflifeError } from '../../policy/error.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { isStale, translate } from './firestore-errors.ts';

export interface Deletion<T> {
  readonly removed: T[];
  /** Why some of the others could not be deleted. A document that has changed since it was read is no failure. */
  readonly failure: ShelflifeError | undefined;
}

/** Deletes each document on condition that it is as it was read. Each succeeds or fails by itself. */
export async function deleteUnchanged<T extends { readonly snapshot: DocumentSnapshot }>(
  { db, label }: FirestoreConnection,
  records: readonly T[],
): Promise<Deletion<T>> {
  const removed: T[] = [];
  const unsure: T[] = [];
  const failures: ShelflifeError[] = [];

  // A new BulkWriter starts its own ramp-up again, and waits a minute after a 429: pace and retries are ours.
  const writer = db.bulkWriter({ throttling: false });
  writer.onWriteError(() => false);
  const deletes = records.map(async (record) => {
    try {
      await writer.delete(record.snapshot.ref, { lastUpdateTime: record.snapshot.updateTime });
      removed.push(record);
    } catch (error) {
      if (isStale(error)) return;
      const failure = translate(error, label);
      failures.push(failure);
      if (failure.code === 'UNREACHABLE') unsure.push(record);
    }
  });
  await Promise.all([...deletes, writer.close()]);

  // Where the reply was lost, only a read can tell whether the delete happened.
  if (unsure.length > 0) {
    const now = await db.getAll(...unsure.map(({ snapshot }) => snapshot.ref), { fieldMask: [] }).catch(() => []);
    const gone = unsure.filter((_, at) => now[at]?.exists === false);
    removed.push(...gone);
    if (gone.length === failures.length) return { removed, failure: undefined };
  }
  return { removed, failure: failures.find(({ transient }) => !transient) ?? failures[0] };
}
