import type { DocumentSnapshot, FieldPath, Query } from 'firebase-admin/firestore';
import type { Candidate } from '../../engine/scanning.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Range } from '../../policy/range.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { deadlineOfCandidate, decidingFields, judge } from './firestore-expiry.ts';
import { pushedCondition, withIndexEntries } from './firestore-indexes.ts';
import { fieldPathOf, queryOf, refOf } from './firestore-paths.ts';

export interface Found extends Candidate {
  readonly snapshot: DocumentSnapshot;
}

/** The first instant that a Timestamp can hold. */
export const FIRST_DATE = new Date('0001-01-01T00:00:00Z');

/** Reads one policy's documents. With `whole` it reads all of each, and otherwise only the fields that decide. */
export class Finder {
  readonly connection: FirestoreConnection;
  readonly policy: FieldPolicy;
  /** The documents that have the field and may match `where`, in the field's order. */
  readonly ordered: Query;
  readonly #field: FieldPath;
  readonly #mask: FieldPath[] | undefined;

  constructor(connection: FirestoreConnection, policy: FieldPolicy, { whole = false } = {}) {
    this.connection = connection;
    this.policy = policy;
    this.#field = fieldPathOf(connection, policy.field);
    this.#mask = whole ? undefined : decidingFields(policy).map((field) => fieldPathOf(connection, field));

    let query = queryOf(connection, policy.collection);
    const pushed = pushedCondition(policy);
    if (pushed) {
      const { Filter } = connection.sdk;
      const field = fieldPathOf(connection, pushed.field);
      // As on MongoDB, a value also matches an array that holds it.
      const equal = pushed.values.map((value) => Filter.where(field, '==', value));
      query = query.where(Filter.or(...equal, Filter.where(field, 'array-contains-any', pushed.values)));
    }
    this.ordered = query.orderBy(this.#field);
  }

  /** A range matches only values of its own type. */
  within({ min, max }: Range): Query {
    const held = (bound: Range['max']): Range['max'] =>
      bound instanceof Date && bound < FIRST_DATE ? FIRST_DATE : bound;
    return this.ordered.where(this.#field, '>=', held(min ?? FIRST_DATE)).where(this.#field, '<=', held(max));
  }

  judge(snapshot: DocumentSnapshot): Found {
    const read = (field: string): unknown =>
      snapshot.get(field === this.policy.field ? this.#field : fieldPathOf(this.connection, field));
    return { ...judge(this.policy, read), snapshot };
  }

  /** Infinity for a document that will not expire. */
  deadline(found: Found): number {
    return deadlineOfCandidate(this.policy, found);
  }

  /** Like the connection's `call`, but a missing index comes with the entry to add. */
  call<T>(work: () => Promise<T>): Promise<T> {
    return this.connection.call(work).catch((error: unknown) => Promise.reject(withIndexEntries(error, this.policy)));
  }

  async read(query: Query, limit: number): Promise<Found[]> {
    const { docs } = await this.call(() => (this.#mask ? query.select(...this.#mask) : query).limit(limit).get());
    return docs.map((snapshot) => this.judge(snapshot));
  }

  /** The cursor is the snapshot itself: a Date would lose the microseconds, and with them skip or repeat records. */
  scan(range: Range, after: Found | undefined, limit: number): Promise<Found[]> {
    const query = this.within(range);
    return this.read(after ? query.startAfter(after.snapshot) : query, limit);
  }

  /** Those of the records that exist. */
  async get(ids: readonly unknown[]): Promise<Found[]> {
    if (ids.length === 0) return [];
    const snapshots = await this.call(() => {
      const refs = [...new Set(ids)].map((id) => refOf(this.connection, this.policy.collection, String(id)));
      return this.connection.db.getAll(...refs, ...(this.#mask ? [{ fieldMask: this.#mask }] : []));
    });
    return snapshots.filter(({ exists }) => exists).map((snapshot) => this.judge(snapshot));
  }

  /** Costs one read for each thousand. */
  async count(query: Query, cap: number): Promise<number> {
    const counted = await this.call(() =>
      query
        .limit(Math.min(Math.ceil(cap), 2 ** 31 - 1))
        .count()
        .get(),
    );
    return Number(counted.data().count);
  }
}
