import type { ClientSession, Document } from 'mongodb';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { CODES } from '../mongodb-errors.ts';
import { bsonOf } from '../mongodb-outbox-codec.ts';
import { expiredFilters, nowIn } from './hiding.ts';
import { type CallOptions, policiesOf, type Scope, type Write } from './scope.ts';
import { listUniqueIndexes, type UniqueIndex } from './unique-indexes.ts';
import { writtenKeys } from './written-keys.ts';

const KEYS_A_QUERY = 500;
const IDS_A_STEP = 1000;
/** Hiding runs up to a round trip ahead of deleting, so a record that has just been hidden may need another try. */
const MOST_TRIES = 5;

export const isDuplicateKey = (error: unknown): boolean => (error as Document | undefined)?.code === CODES.duplicateKey;

/** The driver makes a new one of these for each transaction of a session. */
const transactionOf = (session: ClientSession): { isStarting: boolean } => (session as Document).transaction;
const indexesInTransaction = new WeakMap<object, Map<string, Promise<UniqueIndex[]>>>();

/** A driver refuses the values of another major version, and the store's client may be of one. */
function forStore({ handle, db }: Scope, ids: unknown[]): unknown[] {
  if (handle.db.constructor === db.constructor) return ids;
  return bsonOf(db).deserialize(bsonOf(handle.db).serialize({ ids })).ids;
}

/** Removes the expired records that hold the unique keys which the writes of one call need. */
export class Way {
  readonly #scope: Scope;
  readonly #call: CallOptions;
  readonly #transaction: ClientSession | undefined;
  #indexes: Promise<UniqueIndex[]> | undefined;
  /** Records have been removed behind the back of the transaction, whose snapshot may still hold them. */
  #behindSnapshot = false;

  constructor(scope: Scope, call: CallOptions) {
    this.#scope = scope;
    this.#call = call;
    this.#transaction = call.session?.inTransaction() ? call.session : undefined;
  }

  /**
   * Whether a write that collides can simply be sent again. It cannot if the error has aborted a transaction or goes
   * unheard, nor if an `updateMany` has changed some of its records by then. For those, way is made beforehand.
   */
  canRetry({ many }: Write): boolean {
    return !many && !this.#transaction && (this.#call.writeConcern ?? this.#scope.handle.writeConcern)?.w !== 0;
  }

  /**
   * Whether to send a write again that has collided `tries` times. Once is always worth it, since another racer may have
   * removed the holder already. An upsert may then lose the race to insert, and the server repeats only unguarded ones.
   */
  static isWorthRetrying({ options }: Write, tries: number, found: boolean): boolean {
    return tries <= (options.upsert ? 2 : 1) || (found && tries < MOST_TRIES);
  }

  /** Says whether any expired record was in the way. */
  async clear(writes: readonly Write[]): Promise<boolean> {
    this.#indexes ??= this.#listIndexes();
    const indexes = await this.#indexes;
    const session = await this.#readingSession();
    const pending = new Map<UniqueIndex, Document[]>(indexes.map((index) => [index, []]));
    let found = false;
    const flush = async (least: number): Promise<void> => {
      for (const [index, keys] of pending) {
        if (keys.length < least) continue;
        for (const policy of policiesOf(this.#scope))
          found = (await this.#evict(policy, index, keys, session)) || found;
        keys.length = 0;
      }
    };
    for (const write of writes) {
      for await (const keys of writtenKeys(this.#scope, indexes, write, { ...this.#call, session })) {
        for (const [index, key] of keys) pending.get(index)?.push(key);
        await flush(KEYS_A_QUERY);
      }
    }
    await flush(1);
    return found;
  }

  /** Marks a collision that a new snapshot would not see, so that `withTransaction` runs the transaction again. */
  labelled(error: unknown): unknown {
    if (this.#behindSnapshot && isDuplicateKey(error)) (error as Document).addErrorLabel('TransientTransactionError');
    return error;
  }

  #listIndexes(): Promise<UniqueIndex[]> {
    if (!this.#transaction) return listUniqueIndexes(this.#scope);
    const transaction = transactionOf(this.#transaction);
    const known = indexesInTransaction.get(transaction) ?? new Map<string, Promise<UniqueIndex[]>>();
    const { namespace } = this.#scope.handle;
    const indexes = known.get(namespace) ?? listUniqueIndexes(this.#scope);
    indexesInTransaction.set(transaction, known.set(namespace, indexes));
    return indexes;
  }

  /**
   * Reading inside a transaction sees its own writes, so that an eviction never waits for a record that it has renewed.
   * But an outbox removes records outside it, and then its snapshot is best not begun until they are gone.
   */
  async #readingSession(): Promise<ClientSession | undefined> {
    const { core } = this.#scope;
    if (!this.#transaction || !transactionOf(this.#transaction).isStarting) return this.#call.session;
    const outboxes = await Promise.all(policiesOf(this.#scope).map((policy) => core.feedsOutbox(policy)));
    return outboxes.includes(true) ? undefined : this.#transaction;
  }

  async #evict(policy: FieldPolicy, index: UniqueIndex, keys: Document[], session?: ClientSession): Promise<boolean> {
    const { handle, core } = this.#scope;
    const { partial = {}, collation, hint } = index;
    const expiredAt = (time: number): Document[] => expiredFilters(this.#scope, [policy], time);
    const options = {
      session,
      collation,
      hint,
      readPreference: 'primary' as const,
      projection: { _id: 1 },
      raw: false,
    };
    const inside = session?.inTransaction() ? session : undefined;
    let found = false;
    for (let tries = 0; tries < MOST_TRIES; ) {
      const expired = expiredAt(await nowIn(this.#scope));
      const holders = handle.find({ $and: [{ $or: keys }, partial, ...expired] }, { ...options, limit: IDS_A_STEP });
      const ids = (await holders.toArray()).map(({ _id }) => _id);
      if (ids.length === 0) break;
      found = true;
      const remove = async (cutoff: number): Promise<number> => {
        const filter = { _id: { $in: ids }, $or: expiredAt(cutoff) };
        return (await handle.deleteMany(filter, { session })).deletedCount;
      };
      const removed = await core.evict(policy, forStore(this.#scope, ids), inside && remove);
      if (inside && (await core.feedsOutbox(policy))) {
        this.#behindSnapshot = true;
        break;
      }
      if (removed < ids.length) tries++;
      else if (ids.length < IDS_A_STEP) break;
    }
    return found;
  }
}
