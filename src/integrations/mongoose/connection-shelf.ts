import type { Connection } from 'mongoose';
import { ShelflifeError } from '../../policy/error.ts';
import type { Shelf } from '../../shelf.ts';
import { shelflife } from '../../shelflife.ts';
import { mongodb } from '../../stores/mongodb/index.ts';

const shelves = new WeakMap<Connection, { db: unknown; shelf: Shelf }>();

/** The shelf of the models that were given none. It lasts from when the connection opens until it is closed. */
export function connectionShelf(connection: Connection): Shelf {
  const { db } = connection;
  if (!db) {
    throw new ShelflifeError('USAGE', 'Mongoose has not connected yet.', { hint: 'Await mongoose.connect() first.' });
  }
  const known = shelves.get(connection);
  if (known?.db === db) return known.shelf;
  const shelf = shelflife({ store: mongodb(db), policies: {} });
  shelves.set(connection, { db, shelf });
  connection.once('close', () => void shelf.close().catch(() => undefined));
  return shelf;
}
