import type { DocumentData, DocumentReference, DocumentSnapshot, Timestamp } from 'firebase-admin/firestore';
import type { FirestoreConnection } from './firestore-connection.ts';
import { isStale, translate } from './firestore-errors.ts';

export interface Swap {
  /** Whether a document is the expected one. Left out, no document is expected. */
  readonly expects: ((snapshot: DocumentSnapshot) => boolean) | undefined;
  /** The update time at which the document was last seen to be the expected one, which saves a read. */
  readonly seenAt: Timestamp | undefined;
  /** Left out, the document is deleted. A top-level field that is `undefined` is left out of it. */
  readonly next: DocumentData | undefined;
}

/** Compare and swap on one document, by preconditions: it takes no lock, and usually one request. */
export async function swapDocument(
  { sdk, label }: FirestoreConnection,
  ref: DocumentReference,
  { expects, seenAt, next }: Swap,
): Promise<boolean> {
  const wrote = (write: Promise<unknown>): Promise<boolean> =>
    write.then(
      () => true,
      (error: unknown) =>
        isStale(error) && translate(error, label).code !== 'NO_DATABASE' ? false : Promise.reject(error),
    );
  const fields = Object.entries(next ?? {});
  if (!expects) {
    if (!next) return !(await ref.get()).exists;
    return wrote(ref.create(Object.fromEntries(fields.filter(([, value]) => value !== undefined))));
  }

  const changes = fields.flatMap(([key, value]) => [
    new sdk.FieldPath(key),
    value === undefined ? sdk.FieldValue.delete() : value,
  ]);
  const write = (lastUpdateTime: Timestamp | undefined): Promise<boolean> =>
    wrote(
      next
        ? ref.update(changes[0], changes[1], ...changes.slice(2), { lastUpdateTime })
        : ref.delete({ lastUpdateTime }),
    );
  if (seenAt && (await write(seenAt))) return true;
  for (;;) {
    const snapshot = await ref.get();
    if (!snapshot.exists || !expects(snapshot)) return false;
    if (await write(snapshot.updateTime)) return true;
  }
}
