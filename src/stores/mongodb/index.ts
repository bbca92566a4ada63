import type { Db } from 'mongodb';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { MongodbConnection } from './mongodb-connection.ts';
import { openMongodb } from './mongodb-open.ts';
import { mongodbStore } from './mongodb-store.ts';

/** A `Db` of any copy of the driver, such as Mongoose's. */
export interface MongodbDatabase {
  readonly databaseName: string;
  collection(name: string): unknown;
}

/**
 * A MongoDB database as a store. shelflife never closes your client, and its options do not change what is deleted.
 * Given an address instead, shelflife opens a client of its own, which `shelf.close()` closes.
 *
 * @example shelflife({ store: mongodb(client.db('app')), policies: { sessions: { expireAt: 'expiresAt' } } })
 */
export function mongodb(database: MongodbDatabase | string): Store {
  if (typeof database === 'string') return openMongodb(database);
  const { client, databaseName } = (database ?? {}) as Partial<Db>;
  if (typeof databaseName !== 'string' || typeof client?.db !== 'function') {
    throw new ShelflifeError('USAGE', 'mongodb() takes a database or its address.', {
      hint: "Pass client.db('app') or, once Mongoose has connected, mongoose.connection.db.",
    });
  }
  return mongodbStore(new MongodbConnection(client, databaseName), async () => undefined);
}
