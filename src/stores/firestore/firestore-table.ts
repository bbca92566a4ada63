import { isDeepStrictEqual } from 'node:util';
import type { DocumentData, DocumentReference, DocumentSnapshot, Timestamp } from 'firebase-admin/firestore';
import pMap from 'p-map';
import { batches } from '../../engine/outbox/entry.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RecordTable, Row } from '../../records/record-table.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { documentIdOf, escapeText, fieldPathOf, isGroup, refOf, unescapeText } from './firestore-paths.ts';
import { swapDocument } from './firestore-swap.ts';

/** A commit may be 10 MiB, with its index entries. */
const BATCH_BYTES = 4 * 2 ** 20;
const BATCH_ROWS = 500;

/** One document a record: `{ v, value, FIELD }`, and `_id` where the id is too long to be the document's. */
export function firestoreTable(connection: FirestoreConnection, policy: FieldPolicy): RecordTable {
  const { db, sdk, call } = connection;
  const [top, ...inner] = policy.field.split('.') as [string, ...string[]];
  const timeField = fieldPathOf(connection, policy.field);
  const versions = new WeakMap<Row, Timestamp | undefined>();
  const ref = (id: string): DocumentReference => refOf(connection, policy.collection, documentIdOf(id));

  function toRow(snapshot: DocumentSnapshot): Row {
    const id = unescapeText(snapshot.id.startsWith('%#') ? snapshot.get('_id') : snapshot.id);
    if (Number(snapshot.get('v')) !== 1 || typeof snapshot.get('value') !== 'string') {
      throw new ShelflifeError('FORMAT', `${snapshot.ref.path} is not a record that this version of shelflife wrote.`, {
        hint: 'Give records() a collection of its own, or upgrade shelflife.',
      });
    }
    const row = { id, json: snapshot.get('value'), time: snapshot.get(timeField) };
    versions.set(row, snapshot.updateTime);
    return row;
  }

  function toFields({ id, json, time }: Row): DocumentData {
    const nested = time === undefined ? undefined : inner.reduceRight((value, key) => ({ [key]: value }), time);
    const hashed = documentIdOf(id) !== escapeText(id);
    return { v: 1, value: json, [top]: nested, ...(hashed && { _id: escapeText(id) }) };
  }

  async function getMany(ids: readonly string[]): Promise<(Row | undefined)[]> {
    const snapshots = ids.length > 0 ? await call(() => db.getAll(...ids.map(ref))) : [];
    return snapshots.map((snapshot) => (snapshot.exists ? toRow(snapshot) : undefined));
  }

  return {
    async ensure() {
      if (!isGroup(policy.collection)) return;
      throw new ShelflifeError('UNSUPPORTED', `records() cannot write to the collection group ${policy.collection}.`, {
        hint: 'Give it a policy on one collection.',
      });
    },

    nativeId: documentIdOf,
    get: async (id) => (await getMany([id]))[0],
    getMany,

    async put(rows) {
      const commit = (some: readonly Row[]): Promise<unknown> => {
        const batch = db.batch();
        for (const row of some) {
          const fields = toFields(row);
          if (row.time === undefined) delete fields[top];
          batch.set(ref(row.id), fields);
        }
        return batch.commit();
      };
      const all = batches(rows, ({ json }) => Buffer.byteLength(json), BATCH_BYTES, BATCH_ROWS);
      await call(() => pMap(all, commit, { concurrency: 4 }));
    },

    swap: (id, expected, next) =>
      call(() =>
        swapDocument(connection, ref(id), {
          expects:
            expected &&
            ((snapshot) =>
              snapshot.get('value') === expected.json && isDeepStrictEqual(snapshot.get(timeField), expected.time)),
          seenAt: expected && versions.get(expected),
          next: next && toFields(next),
        }),
      ),

    async page(after, limit) {
      const ordered = db.collection(policy.collection).orderBy(sdk.FieldPath.documentId());
      const query = after === undefined ? ordered : ordered.startAfter(documentIdOf(after));
      return (await call(() => query.limit(limit).get())).docs.map(toRow);
    },
  };
}
