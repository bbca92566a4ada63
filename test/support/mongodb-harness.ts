import { randomUUID } from 'node:crypto';
import { MongoClient } from 'mongodb';
import { mongodb } from '../../src/stores/mongodb/index.ts';
import { withDatabase } from './mongod.js';
import type { Harness, TestFixture } from './stores.ts';

/** A fresh database, on the run's shared server unless another is given. `client` is its `Db`. */
export async function openFixture(server = process.env.SHELFLIFE_TEST_MONGODB_URL, options = {}): Promise<TestFixture> {
  const url = withDatabase(server, `test_${randomUUID().slice(0, 13)}`);
  const client = await new MongoClient(url, options).connect();
  const db = client.db();
  const store = mongodb(db);
  return {
    store,
    url,
    env: {},
    client: db,
    async create(collection) {
      await db.createCollection(collection);
    },
    async put(collection, records) {
      const writes = Object.entries(records).map(([_id, replacement]) => ({
        replaceOne: { filter: { _id }, replacement, upsert: true },
      }));
      if (writes.length > 0) await db.collection(collection).bulkWrite(writes, { ignoreUndefined: true });
    },
    async update(collection, _id, fields) {
      await db.collection(collection).updateOne({ _id }, { $set: fields });
    },
    async all(collection) {
      const documents = await db.collection(collection).find().toArray();
      return Object.fromEntries(documents.map(({ _id, ...fields }) => [String(_id), fields]));
    },
    async close() {
      await store.close();
      await db.dropDatabase();
      await client.close();
    },
  };
}

export const harness: Harness = { name: 'mongodb', open: () => openFixture() };
