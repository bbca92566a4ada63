import type { Database } from 'firebase-admin/database';
import type { Store } from '../../engine/store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { addressOf } from './rtdb-address.ts';
import { RtdbConnection } from './rtdb-connection.ts';
import { rtdbStore } from './rtdb-store.ts';

/**
 * The Firebase Realtime Database as a store. shelflife opens a connection of its own, with the instance's address and
 * credentials, and `shelf.close()` ends it. Your own connection is left alone.
 *
 * @example shelflife({ store: rtdb(getDatabase()), policies: { sessions: { expireAt: 'expiresAt' } } })
 */
export function rtdb(database: Database): Store {
  const url = addressOf(database);
  if (!url) {
    throw new ShelflifeError('USAGE', 'rtdb() needs a Realtime Database instance of firebase-admin.', {
      hint: "Pass what getDatabase() from 'firebase-admin/database' gives.",
    });
  }
  const { options } = database.app;
  return rtdbStore(new RtdbConnection(url, options));
}
