import type { DocumentSnapshot, Query, QuerySnapshot } from 'firebase-admin/firestore';
import type { State } from '../../engine/store.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { listen } from './firestore-listen.ts';
import { documentIdOf, escapeText, unescapeText } from './firestore-paths.ts';
import { swapDocument } from './firestore-swap.ts';

export const STATE_COLLECTION = '_shelflife';
const MOST_REMEMBERED = 100;

/** One document a key, `{ key, text }`. */
export function firestoreState(connection: FirestoreConnection): State {
  const collection = connection.db.collection(STATE_COLLECTION);
  /** A swap nearly always follows a get of the same key, and need not read it again. */
  const lastRead = new Map<string, DocumentSnapshot>();

  // With a character before it, no key is escaped as a reserved id, so an escaped prefix stays a prefix.
  const sortable = (key: string): string => escapeText(`k${key}`);
  const startingWith = (prefix: string): Query =>
    collection.where('key', '>=', sortable(prefix)).where('key', '<', `${sortable(prefix)}\u{10ffff}\u{10ffff}`);
  const entriesOf = ({ docs }: QuerySnapshot): Map<string, string> =>
    new Map(docs.map((snapshot) => [unescapeText(snapshot.get('key')).slice(1), snapshot.get('text')]));

  return {
    async get(key) {
      const snapshot = await connection.call(() => collection.doc(documentIdOf(key)).get());
      if (lastRead.size >= MOST_REMEMBERED) lastRead.clear();
      lastRead.set(key, snapshot);
      return snapshot.get('text');
    },

    list: (prefix) => connection.call(async () => entriesOf(await startingWith(prefix).get())),

    swap(key, expected, next) {
      const expects = (snapshot: DocumentSnapshot): boolean => snapshot.get('text') === expected;
      const known = lastRead.get(key);
      lastRead.delete(key);
      return connection.call(() =>
        swapDocument(connection, collection.doc(documentIdOf(key)), {
          expects: expected === undefined ? undefined : expects,
          seenAt: known && expects(known) ? known.updateTime : undefined,
          next: next === undefined ? undefined : { key: sortable(key), text: next },
        }),
      );
    },

    watch: (prefix, changed, failed) =>
      listen(connection, startingWith(prefix), (snapshot) => changed(entriesOf(snapshot)), failed),
  };
}
