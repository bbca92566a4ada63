import type { ClientSession, CollationOptions, Collection, Db, Document } from 'mongodb';
import type { Core } from '../../../engine/core.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';

/** One guarded collection. */
export interface Scope {
  /** The user's own collection, which may come from another copy of the driver. */
  readonly handle: Collection;
  readonly core: Core;
  /** The same database, on the store's client. */
  readonly db: Db;
}

/** The policies that cover the collection at this moment. */
export const policiesOf = ({ handle, core }: Scope): readonly FieldPolicy[] => core.covering(handle.collectionName);

/** The options of a call, as far as the guard looks at them. */
export interface CallOptions extends Document {
  session?: ClientSession;
  collation?: CollationOptions;
}

/** One insert, replacement or update, from a method of its own or from a bulk write. */
export interface Write {
  readonly kind: 'insert' | 'replace' | 'update';
  readonly filter?: unknown;
  /** The document, the update operators or the update pipeline. */
  readonly change: unknown;
  readonly many?: boolean;
  /** Holds `upsert`, `collation`, `sort` and `let`. */
  readonly options: CallOptions;
}
