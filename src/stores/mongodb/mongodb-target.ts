import type { Collection, Document, FindOptions } from 'mongodb';
import { timeOf } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { rangesOf, type Span } from '../../policy/range.ts';
import type { AnyDocument, MongodbConnection } from './mongodb-connection.ts';
import { allOf, boundsOf, collationOf } from './mongodb-filter.ts';
import { type Layout, readLayout } from './mongodb-layout.ts';
import { objectIdMaker } from './mongodb-object-id.ts';

/** What each of a policy's queries is sent with. */
export type QueryOptions = Pick<FindOptions, 'hint' | 'collation'>;

/** One policy's collection, with what has been learnt about it. A failure forgets that, as it may be the cause. */
export class Target {
  readonly connection: MongodbConnection;
  readonly policy: FieldPolicy;
  #layout: Layout | undefined;
  #multikey: boolean | undefined;

  constructor(connection: MongodbConnection, policy: FieldPolicy) {
    this.connection = connection;
    this.policy = policy;
  }

  async layout(fresh = false): Promise<Layout> {
    if (fresh || !this.#layout || !(this.#layout.index || this.#layout.timeSeries)) {
      this.#multikey = undefined;
      this.#layout = await readLayout(this.connection, this.policy);
    }
    return this.#layout;
  }

  /** Runs driver calls with the policy's collation, and its index as the hint. */
  async query<T>(work: (collection: Collection<AnyDocument>, options: QueryOptions) => Promise<T>): Promise<T> {
    const { index } = await this.layout();
    const collation = collationOf(this.policy);
    const options = { ...(index && { hint: index.name }), ...(collation && { collation }) };
    try {
      return await this.connection.on(this.policy.collection, (collection) => work(collection, options));
    } catch (error) {
      this.#layout = undefined;
      throw error;
    }
  }

  find(filter: Document, options: FindOptions): Promise<AnyDocument[]> {
    // A batch one larger than the limit spares a second round trip, and leaves no cursor open.
    const batch = options.limit ? { batchSize: options.limit + 1 } : {};
    return this.query((collection, own) => collection.find(filter, { ...own, ...batch, ...options }).toArray());
  }

  /** Deletes by the policy's index. */
  async delete(filter: Document): Promise<number> {
    return (await this.query((collection, options) => collection.deleteMany(filter, options))).deletedCount;
  }

  /** The filter and options that reach those of the given records that match `condition`. */
  async byIds(ids: readonly unknown[], condition: Document): Promise<[Document, QueryOptions]> {
    const { collated, index } = await this.layout();
    const collation = collationOf(this.policy);
    // An index on `_id` with another collation than the query's cannot look up text.
    const hint = collated && collation && ids.some((id) => typeof id === 'string') ? index?.name : { _id: 1 };
    return [allOf([{ _id: { $in: ids } }, condition]), { ...(hint && { hint }), ...(collation && { collation }) }];
  }

  async deleteIds(ids: readonly unknown[], condition: Document): Promise<number> {
    if (ids.length === 0) return 0;
    const [filter, options] = await this.byIds(ids, condition);
    return (await this.query((collection) => collection.deleteMany(filter, options))).deletedCount;
  }

  /** The span as a test of the field; undefined if no value can lie in it. */
  async bounds(span: Span): Promise<Document | undefined> {
    const { connection, policy } = this;
    const [range] = rangesOf(policy, span);
    if (policy.format !== 'objectId') return range && boundsOf(policy, range);
    return range && boundsOf(policy, range, await connection.call(async () => objectIdMaker(connection.db)));
  }

  /** Whether the field has ever held an array. Its index can then neither sort, nor apply two bounds at once. */
  async isMultikey(fresh = false): Promise<boolean> {
    if (fresh || this.#multikey === undefined) {
      const { field, collection: name } = this.policy;
      const { queryPlanner } = await this.query((_, options) =>
        this.connection.db.command({ explain: { find: name, ...options }, verbosity: 'queryPlanner' }),
      );
      this.#multikey = hasArrays(queryPlanner, field);
    }
    return this.#multikey;
  }

  /** The deadline by the field alone, of a record that was read with `projectionOf`. */
  deadlineOf(record: Document): number | undefined {
    const time = timeOf(this.policy, record);
    return typeof time === 'number' ? time + this.policy.keep : undefined;
  }
}

/** Looks through the whole plan, whose shape depends on the server's version and on sharding. */
function hasArrays(plan: unknown, field: string): boolean {
  if (typeof plan !== 'object' || plan === null) return false;
  const { multiKeyPaths } = plan as { multiKeyPaths?: Record<string, string[]> };
  return multiKeyPaths ? !!multiKeyPaths[field]?.length : Object.values(plan).some((part) => hasArrays(part, field));
}
