import type { ClientSession, Document } from 'mongodb';
import { timeOf } from '../../../policy/expiry.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import type { Sight } from './cursor-projection.ts';
import { hide } from './hiding.ts';
import type { Scope } from './scope.ts';

const IDS_A_QUERY = 1000;

/** One run of a cursor's query, whose records were all live at `started`. */
export interface Run {
  readonly scope: Scope;
  readonly policies: readonly FieldPolicy[];
  readonly started: number;
  readonly sight: Sight;
}

/** What the driver keeps of one reply. */
interface Reply {
  readonly length: number;
  shift(options: unknown): Document;
  clear(): void;
}

interface Entry {
  readonly document: Document;
  readonly id: unknown;
  /** Until then the record is sure to be live. */
  until: number;
}

/** A time that had passed when the record was found live does not count: `where` spares the record from it. */
function nextDeadline(policies: readonly FieldPolicy[], record: Document, liveAt: number): number {
  let next = Number.POSITIVE_INFINITY;
  for (const policy of policies) {
    const time = timeOf(policy, record);
    if (typeof time === 'number' && time + policy.keep > liveAt) next = Math.min(next, time + policy.keep);
  }
  return next;
}

/** Stands in for a reply in the driver's cursor, so that records can be looked at before they are handed out. */
export class Batch implements Reply {
  readonly #run: Run;
  readonly #reply: Reply;
  readonly #options: unknown;
  #ahead: Entry[] = [];

  constructor(run: Run, reply: Reply, options: unknown) {
    this.#run = run;
    this.#reply = reply;
    this.#options = options;
  }

  get length(): number {
    return this.#ahead.length + this.#reply.length;
  }

  shift(): Document {
    return (this.#at(0) && this.#ahead.shift()?.document) as Document;
  }

  clear(): void {
    this.#ahead = [];
    this.#reply.clear();
  }

  /** Whether there is a next record, and its deadline has not come. */
  startsLive(now: number): boolean {
    return (this.#at(0)?.until ?? now) > now;
  }

  /** Drops the next records that have expired. One may have been renewed since it was read, so the server decides. */
  async dropExpired(now: number, session: ClientSession | undefined): Promise<void> {
    const { scope, policies } = this.#run;
    this.#at(IDS_A_QUERY - 1);
    const due = this.#ahead.filter(({ until }) => until <= now);
    const ids = due.map(({ id }) => id);
    const place = { $indexOfArray: [{ $literal: ids }, '$_id'] };
    const roots = policies.map(({ field }) => [field.split('.')[0], 1]);
    const pipeline = [
      { $match: hide(scope, { _id: { $in: ids } }, now) },
      { $project: { ...Object.fromEntries(roots), _shelflife: place } },
    ];
    for await (const live of scope.handle.aggregate(pipeline, { session, raw: false })) {
      const entry = due[Number(live._shelflife)];
      if (entry) entry.until = nextDeadline(policies, live, now);
    }
    this.#ahead = this.#ahead.filter(({ until }) => until > now);
  }

  #at(place: number): Entry | undefined {
    const { policies, started, sight } = this.#run;
    while (this.#ahead.length <= place && this.#reply.length > 0) {
      const document = this.#reply.shift(this.#options);
      const seen = sight.take(document);
      this.#ahead.push({ document, id: seen._id, until: nextDeadline(policies, seen, started) });
    }
    return this.#ahead[place];
  }
}
