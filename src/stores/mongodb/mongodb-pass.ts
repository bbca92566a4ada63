import type { Document } from 'mongodb';
import pLimit from 'p-limit';
import type { Pass, StepRequest, StepResult } from '../../engine/sweeper.ts';
import { valueAt } from '../../policy/expiry.ts';
import { toFilters } from '../../policy/where.ts';
import { Feed } from './mongodb-feed.ts';
import { allOf, filterWith, projectionOf } from './mongodb-filter.ts';
import type { Target } from './mongodb-target.ts';

/** A step's share of the records: all whose field passes `test`, or only those of them with these ids. */
interface Slice {
  readonly test: Document;
  readonly records: readonly Document[];
  readonly byId: boolean;
}

const SAMPLE = 100;

/**
 * Walks the index in time order. A step reads the next keys, in turn with the other steps, and then deletes the range
 * that they span, at the same time as the others. Where no range can bound a step, among equal deadlines and in an
 * index on arrays, steps take ids from a cursor instead.
 */
export class RangePass implements Pass {
  readonly #target: Target;
  readonly #from: number | undefined;
  readonly #inTurn = pLimit(1);
  #started = false;
  /** The values that no step has taken yet. */
  #rest: Document | undefined;
  /** Values that are being handed out by id. They come before `#rest`. */
  #run: { test: Document; feed: Feed } | undefined;

  constructor(target: Target, from: number | undefined) {
    this.#target = target;
    this.#from = from;
  }

  async step({ cutoff, limit }: StepRequest): Promise<StepResult> {
    const target = this.#target;
    const { policy } = target;
    const [slice, more] = await this.#inTurn(async () => {
      const claimed = await this.#claim(cutoff, limit);
      return [claimed, this.#rest !== undefined || this.#run !== undefined] as const;
    });
    // The slice was cut by the pass's first cutoff. This step's own may be lower, if the clock has been set back.
    const expired = await target.bounds({ cutoff });
    if (!slice?.records.length || !expired) return { removed: 0, more, deadlines: [] };
    const filter = allOf([filterWith(policy, slice.test), { [policy.field]: { $lte: expired.$lte } }]);

    let known = slice.records;
    // Keys that were read from the index alone include those of records that the rest of `where` spares.
    if (!slice.byId && (await target.layout()).index?.conditions.length !== policy.where.length) {
      known = await target.find(filter, { projection: projectionOf(policy, false), limit: SAMPLE });
    }
    let removed = 0;
    if (slice.byId) {
      const ids = known.map((record) => record._id);
      removed = await target.deleteIds(ids, filter);
    } else if (known.length > 0) {
      removed = await target.delete(filter);
    }
    const deadlines = known.flatMap((record) => target.deadlineOf(record) ?? []).slice(0, removed);
    return { removed, more, deadlines, skipped: Math.max(slice.records.length - removed, 0) };
  }

  async #claim(cutoff: number, limit: number): Promise<Slice | undefined> {
    const first = !this.#started;
    if (first) {
      this.#started = true;
      this.#rest = await this.#target.bounds({ cutoff, from: this.#from });
      if (this.#rest && (await this.#target.isMultikey())) this.#startRun(this.#rest, undefined);
    }
    for (;;) {
      if (this.#run) {
        const { test, feed } = this.#run;
        const records = await feed.take(limit);
        if (records.length < limit) this.#run = undefined;
        return { test, records, byId: true };
      }
      if (!this.#rest) return undefined;
      const slice = await this.#cut(this.#rest, limit, first);
      if (slice) return slice;
    }
  }

  /** Cuts a range of at most `limit` records off `rest`, or else starts a run. */
  async #cut(rest: Document, limit: number, first: boolean): Promise<Slice | undefined> {
    const target = this.#target;
    const { policy } = target;
    const { index } = await target.layout();
    const keys = await target.find(allOf([{ [policy.field]: rest }, ...toFilters(index?.conditions ?? [])]), {
      projection: projectionOf(policy, false),
      sort: [[policy.field, 1]],
      limit: limit + 1,
    });
    const [head, next] = [keys[0], keys[limit]];
    if (!head || !next) {
      this.#rest = undefined;
      return { test: rest, records: keys, byId: false };
    }

    const [low, high] = [this.#keyOf(head), this.#keyOf(next)];
    if (low === undefined || high === undefined || (first && (await target.isMultikey(true)))) {
      return this.#startRun(rest, undefined);
    }
    const { $lte, ...start } = rest;
    const end = valueAt(next, policy.field);
    if (low === high) return this.#startRun({ ...start, $lte: end }, { $gt: end, $lte });
    this.#rest = { $gte: end, $lte };
    const records = keys.slice(0, keys.findLastIndex((key) => this.#keyOf(key) !== high) + 1);
    return { test: { ...start, $lt: end }, records, byId: false };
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
