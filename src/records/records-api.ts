import type { Expiry } from './record-lifetime.ts';

export interface SetOptions extends Expiry {
  /** Write only if there is no live record with this id. Of many racers, exactly one does. */
  ifAbsent?: boolean | undefined;
}

export interface RecordEntry<T> {
  readonly id: string;
  readonly value: T;
  /** Undefined for a record that never expires. */
  readonly deadline: Date | undefined;
}

export interface PageOptions {
  /** The `next` of the page before. */
  after?: string | undefined;
  /** From 1 to 1,000; 100 by default. */
  limit?: number | undefined;
}

export interface RecordPage<T> {
  readonly entries: RecordEntry<T>[];
  /** Undefined once the end has been reached. */
  readonly next: string | undefined;
}

/**
 * JSON values by id, the same on every store. An expired record is absent for every method, whether or not a worker
 * runs. Iterating gives each live record, a page at a time.
 *
 * @example
 * const codes = shelf.records<{ code: string }>('codes');
 * await codes.set(phone, { code }, { ttl: '5m' });
 * await codes.take(phone);
 */
export interface Records<T> extends AsyncIterable<RecordEntry<T>> {
  /** Whether the policy gives a deadline to a record that is written without one. */
  readonly hasLifetime: boolean;

  get(id: string): Promise<T | undefined>;
  /** Writes a value with a new deadline, and resolves once it is committed. False only if `ifAbsent` prevented it. */
  set(id: string, value: T, options?: SetOptions): Promise<boolean>;
  /** Deletes a record and gives its value, to exactly one of any number of callers. */
  take(id: string): Promise<T | undefined>;
  /** Says whether there was a live record. */
  delete(id: string): Promise<boolean>;

  /** The milliseconds left: `Infinity` if the record never expires, and `undefined` if there is none. */
  ttl(id: string): Promise<number | undefined>;
  /** Gives a live record a new deadline, sooner or later: a duration from now, or a Date. False if there is none. */
  expire(id: string, when: string | Date): Promise<boolean>;
  /** Takes a live record's deadline away. False if there is none. */
  persist(id: string): Promise<boolean>;
  /** Slides a live record's deadline to `ttl` from now, the policy's by default, but never back. False if there is none. */
  touch(id: string, ttl?: string): Promise<boolean>;

  /** The batch forms answer in the order of their input. Each record is atomic; a batch as a whole is not. */
  getMany(ids: Iterable<string>): Promise<(T | undefined)[]>;
  /** Checks every entry before it writes any. */
  setMany(entries: Iterable<readonly [id: string, value: T]>, options?: SetOptions): Promise<boolean[]>;
  takeMany(ids: Iterable<string>): Promise<(T | undefined)[]>;
  deleteMany(ids: Iterable<string>): Promise<boolean[]>;

  /** Live records in the store's order of ids. A page is full unless it is the last. */
  page(options?: PageOptions): Promise<RecordPage<T>>;
}
