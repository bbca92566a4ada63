import type { Document } from 'mongodb';
import { valueAt } from '../../policy/field-path.ts';
import { toFilters } from '../../policy/where.ts';
import { Feed } from './mongodb-feed.ts';
import { allOf, filterWith, projectionOf } from './mongodb-filter.ts';
import type { Target } from './mongodb-target.ts';

/** A step's share of the records: all whose field passes `test`, or only those of them with the ids of `records`. */
export interface Slice {
  readonly test: Document;
  readonly size: number;
  /** Undefined if they were only counted. */
  readonly records?: readonly Document[];
  readonly byId?: boolean;
}

/** For a smaller slice, a second query would cost more than counting saves. */
const LEAST_GUESSED = 200;

/**
 * Cuts a policy's index into slices of about the same number of records, oldest first, for one caller at a time.
 * A slice is a range of values. Where no range can bound it, among equal deadlines and in an index on arrays, it is
 * a batch of ids from a cursor.
 */
export class Slicer {
  readonly #target: Target;
  /** The values that are in no slice yet. */
  #rest: Document | undefined;
  /** Values that are being handed out by id. They come before `#rest`. */
  #run: { test: Document; feed: Feed } | undefined;
  /** How far apart the values of the last range were. */
  #spacing = Number.NaN;
  #first = true;

  constructor(target: Target, bounds: Document | undefined) {
    this.#target = target;
    this.#rest = bounds;
  }

  get more(): boolean {
    return this.#rest !== undefined || this.#run !== undefined;
  }

  async next(limit: number): Promise<Slice | undefined> {
    if (this.#first && this.#rest && (await this.#target.isMultikey())) this.#startRun(this.#rest, undefined);
    const rest = this.#run ? undefined : this.#rest;
    const range = rest && ((await this.#guess(rest, limit)) ?? (await this.#read(rest, limit)));
    this.#first = false;
    if (range || !this.#run) return range;
    const { test, feed } = this.#run;
    const records = await feed.take(limit);
    if (records.length < limit) this.#run = undefined;
    return { test, size: records.length, records, byId: true };
  }

  /** Counting keys costs the server half as much as sending them, so a range is first guessed from the one before. */
  async #guess({ $gte: start, $lte }: Document, limit: number): Promise<Slice | undefined> {
    const width = Math.round(this.#spacing * limit);
    const place = Number(start) + width;
    if (limit < LEAST_GUESSED || !(width > 0 && place < Number($lte))) return undefined;
    const test = { $gte: start, $lt: start instanceof Date ? new Date(place) : place };
    const { connection, policy } = this.#target;
    const query = await this.#inIndex(test);
    const { n } = await this.#target.query((_, options) =>
      connection.db.command({ count: policy.collection, query, limit: 2 * limit, ...options }),
    );
    if (n < limit / 2 || n > limit * 1.5) return undefined;
    this.#rest = { $gte: test.$lt, $lte };
    this.#spacing = width / n;
    return { test, size: n };
  }

  /** Reads the next keys, and gives the range of at most `limit` of them, or else starts a run. */
  async #read(rest: Document, limit: number): Promise<Slice | undefined> {
    const target = this.#target;
    const { policy } = target;
    const keys = await target.find(await this.#inIndex(rest), {
      projection: projectionOf(policy, false),
      sort: [[policy.field, 1]],
      limit: limit + 1,
    });
    const [head, next] = [keys[0], keys[limit]];
    this.#spacing = Number.NaN;
    if (!head || !next) {
      this.#rest = undefined;
      return { test: rest, size: keys.length, records: keys };
    }

    const [low, high] = [this.#keyOf(head), this.#keyOf(next)];
    if (low === undefined || high === undefined || (this.#first && (await target.isMultikey(true)))) {
      return this.#startRun(rest, undefined);
    }
    const { $lte, ...start } = rest;
    const end = valueAt(next, policy.field);
    if (low === high) return this.#startRun({ ...start, $lte: end }, { $gt: end, $lte });
    this.#rest = { $gte: end, $lte };
    if (policy.format !== 'objectId') this.#spacing = (Number(end) - Number(valueAt(head, policy.field))) / limit;
    const records = keys.slice(0, keys.findLastIndex((key) => this.#keyOf(key) !== high) + 1);
    return { test: { ...start, $lt: end }, size: records.length, records };
  }

  /** As much of the policy as the index can answer without reading a document. */
  async #inIndex(test: Document): Promise<Document> {
    const { index } = await this.#target.layout();
    return allOf([{ [this.#target.policy.field]: test }, ...toFilters(index?.conditions ?? [])]);
  }

  /** Equal for values that a range cannot part. Undefined for an array, or a date that JavaScript cannot hold. */
  #keyOf(record: Document): number | string | undefined {
    const { policy } = this.#target;
    const value = valueAt(record, policy.field);
    const deadline = value === undefined || Array.isArray(value) ? undefined : this.#target.deadlineOf(record);
    return deadline !== undefined && policy.format === 'objectId' ? String(value) : deadline;
  }

  #startRun(test: Document, rest: Document | undefined): undefined {
    const { policy } = this.#target;
    this.#run = { test, feed: new Feed(this.#target, filterWith(policy, test), projectionOf(policy, true)) };
    this.#rest = rest;
  }
}
