import type { DocumentReference, DocumentSnapshot, Query } from 'firebase-admin/firestore';
import pMap from 'p-map';
import { batches, chunks } from '../../engine/outbox/entry.ts';
import type { Link, Ref } from '../../engine/outbox/outbox-store.ts';
import type { CascadeLink } from '../../policy/policy.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { fieldPathOf, isGroup, queryOf } from './firestore-paths.ts';

/** The most values that `in` takes. */
const MOST_VALUES = 30;
const IN_FLIGHT = 20;

export interface FoundChild {
  readonly snapshot: DocumentSnapshot;
  readonly parent: Ref;
}

export const documentAt = ({ db }: FirestoreConnection, { collection, id }: Ref): DocumentReference =>
  db.collection(collection).doc(id);

async function* pagesOf(
  { call }: FirestoreConnection,
  query: Query,
  limit: number,
): AsyncGenerator<DocumentSnapshot[]> {
  for (let page: DocumentSnapshot[] | undefined; !page || page.length === limit; ) {
    const next: Query = page ? query.startAfter(page.at(-1)) : query;
    page = (await call(() => next.limit(limit).get())).docs;
    if (page.length > 0) yield page;
  }
}

/** Every document below `tops`, also below those that do not exist themselves. */
async function* descendants(
  connection: FirestoreConnection,
  tops: readonly { ref: DocumentReference; parent: Ref }[],
  limit: number,
): AsyncGenerator<FoundChild[]> {
  const { call } = connection;
  for (const some of chunks(tops, IN_FLIGHT)) {
    const listed = await pMap(some, async (top) => ({ ...top, below: await call(() => top.ref.listCollections()) }));
    for (const { parent, below } of listed) {
      for (const collection of below) {
        const under = (refs: readonly DocumentReference[]): AsyncGenerator<FoundChild[]> =>
          descendants(
            connection,
            refs.map((ref) => ({ ref, parent })),
            limit,
          );
        for await (const page of pagesOf(connection, collection, limit)) {
          yield page.map((snapshot) => ({ snapshot, parent }));
        }
        // After a cascade's deletes this lists only the ids that have something below them.
        yield* under(await call(() => collection.listDocuments()));
      }
    }
  }
}

/** The children that hold any of these values. */
export function pointingAt(connection: FirestoreConnection, link: CascadeLink, values: readonly unknown[]): Query {
  return queryOf(connection, link.collection).where(fieldPathOf(connection, link.foreignKey), 'in', values);
}

async function* byForeignKey(
  connection: FirestoreConnection,
  link: CascadeLink,
  from: string,
  parents: readonly Ref[],
  limit: number,
): AsyncGenerator<FoundChild[]> {
  const formsOf = (parent: Ref): unknown[] => {
    const ref = documentAt(connection, parent);
    // In a collection group, a document that lives may have the same id.
    if (isGroup(from)) return [ref, ref.path];
    return [ref, ref.id, ...(/^(0|-?[1-9]\d{0,14})$/.test(ref.id) ? [Number(ref.id)] : [])];
  };
  // An id is unique only in its collection, so elsewhere in a group it may name another team's or user's document.
  const isNear = ({ ref }: DocumentSnapshot, { collection }: Ref): boolean =>
    !isGroup(link.collection) || ref.path.startsWith(collection.slice(0, collection.lastIndexOf('/') + 1));
  const nameOf = (form: unknown): string => (form as DocumentReference).path ?? String(form);
  const field = fieldPathOf(connection, link.foreignKey);
  for (const some of batches(parents, (parent) => formsOf(parent).length, MOST_VALUES)) {
    const byName = new Map(some.flatMap((parent) => formsOf(parent).map((form) => [nameOf(form), parent])));
    for await (const page of pagesOf(connection, pointingAt(connection, link, some.flatMap(formsOf)), limit)) {
      yield page.flatMap((snapshot) => {
        const name = nameOf(snapshot.get(field));
        const parent = byName.get(name);
        return parent && (name !== parent.id || isNear(snapshot, parent)) ? [{ snapshot, parent }] : [];
      });
    }
  }
}

export function findChildren(
  connection: FirestoreConnection,
  link: Link,
  from: string,
  parents: readonly Ref[],
  limit: number,
): AsyncGenerator<FoundChild[]> {
  if (link !== 'subcollections') return byForeignKey(connection, link, from, parents, limit);
  const tops = parents.map((parent) => ({ ref: documentAt(connection, parent), parent }));
  return descendants(connection, tops, limit);
}
