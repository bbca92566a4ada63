import type { CollectionReference, DocumentReference, QuerySnapshot, WriteBatch } from 'firebase-admin/firestore';
import { partsOf } from '../../engine/outbox/entry.ts';
import type { Entry, Queue } from '../../engine/outbox/outbox-store.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { listen } from './firestore-listen.ts';
import { documentIdOf } from './firestore-paths.ts';
import { swapDocument } from './firestore-swap.ts';

/** A document holds 1 MiB. */
const PART = 1_000_000;

const entriesOf = ({ db }: FirestoreConnection, policy: string): CollectionReference =>
  db.collection('_shelflife_outbox').doc(documentIdOf(policy)).collection('_shelflife_entries');

/** An entry's own document holds the start of its body. The rest is in documents below it. */
const partsAt = (entry: DocumentReference, count: number): DocumentReference[] =>
  Array.from({ length: count }, (_, n) => (n === 0 ? entry : entry.collection('_shelflife_parts').doc(String(n))));

/** A batch that writes the entry. */
export function batchWith(connection: FirestoreConnection, policy: string, { id, head, body }: Entry): WriteBatch {
  const batch = connection.db.batch();
  const parts = partsOf(body, PART);
  for (const [n, ref] of partsAt(entriesOf(connection, policy).doc(id), parts.length).entries()) {
    batch.create(ref, { ...(n === 0 && { head, parts: parts.length }), body: parts[n] });
  }
  return batch;
}

export function firestoreQueue(connection: FirestoreConnection, policy: string): Queue {
  const { db, call } = connection;
  const entries = entriesOf(connection, policy);
  const headsOf = ({ docs }: QuerySnapshot): Map<string, string> =>
    new Map(docs.map((entry) => [entry.id, entry.get('head')]));
  return {
    list: () => call(async () => headsOf(await entries.select('head').get())),
    watch: (changed, failed) => listen(connection, entries, (snapshot) => changed(headsOf(snapshot)), failed),
    put: (entry) => call(async () => void (await batchWith(connection, policy, entry).commit())),

    body: (id) =>
      call(async () => {
        const first = await entries.doc(id).get();
        const later = partsAt(first.ref, Number(first.get('parts') ?? 0)).slice(1);
        const parts = [first, ...(later.length > 0 ? await db.getAll(...later) : [])];
        return parts.every(({ exists }) => exists) ? Buffer.concat(parts.map((part) => part.get('body'))) : undefined;
      }),

    swap: (id, expected, head) =>
      call(() =>
        swapDocument(connection, entries.doc(id), {
          expects: (entry) => entry.get('head') === expected,
          seenAt: undefined,
          next: { head },
        }),
      ),

    drop: (id, bytes) =>
      call(async () => {
        const parts = partsAt(entries.doc(id), Math.ceil(bytes / PART));
        await parts.reduce((batch, part) => batch.delete(part), db.batch()).commit();
      }),
  };
}
