import type { Store } from '../engine/store.ts';

export type Fields = Record<string, unknown>;

/** A fresh, empty database, with plain access to it that does not go through the store under test. */
export interface Fixture {
  readonly store: Store;
  /** Makes an empty collection on which a policy can use these fields: columns on SQLite, `.indexOn` on RTDB. */
  create(collection: string, fields: readonly string[]): Promise<void>;
  /** Writes or replaces whole records, by id. A `Date` is stored as the store's own date. */
  put(collection: string, records: Readonly<Record<string, Fields>>): Promise<void>;
  /** Sets some fields of a record that exists. */
  update(collection: string, id: string, fields: Fields): Promise<void>;
  /** Every record, by id, without the id among its fields. The store's own dates come back as `Date`. */
  all(collection: string): Promise<Record<string, Fields>>;
  /** Closes the store and removes the database. */
  close(): Promise<void>;
}
