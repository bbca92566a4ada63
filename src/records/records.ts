import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import { batches } from '../engine/gather.ts';
import { checkedOptions, FLAG, READ_LATER } from '../policy/options.ts';
import type { Policy } from '../policy/policy.ts';
import { distinct } from './gathered-table.ts';
import { type Change, LEAVE, RecordCollection } from './record-collection.ts';
import { checkId, fromJson, toIds, toList, toRow } from './record-input.ts';
import { type Stamper, stamperOf } from './record-lifetime.ts';
import { readEntry, readPage } from './record-page.ts';
import type { Row } from './record-table.ts';
import { touchRecord } from './record-touch.ts';
import type { PageOptions, RecordEntry, RecordPage, Records, SetOptions } from './records-api.ts';

export type { PageOptions, RecordEntry, RecordPage, Records, SetOptions } from './records-api.ts';

const SET_OPTIONS = { ttl: READ_LATER, at: READ_LATER, ifAbsent: FLAG };
/** How many records of a batch are changed at once. */
const IN_FLIGHT = { concurrency: 100 };

const remove: Change = () => undefined;
const removeLive: Change = (live) => (live ? undefined : LEAVE);

const stamperFor = (options: SetOptions): Stamper => stamperOf(checkedOptions(options, SET_OPTIONS));

// `get` and `set` await only what is a promise: on SQLite little is, and each `await` would cost a part of the call.
class PolicyRecords<T> implements Records<T> {
  readonly #core: Core;
  readonly #name: string;
  #policies: readonly Policy[] | undefined;
  #collection: RecordCollection | Promise<RecordCollection> | undefined;

  constructor(core: Core, name: string) {
    this.#core = core;
    this.#name = name;
    this.#open();
  }

  get hasLifetime(): boolean {
    const policy = this.#core.policy(this.#name);
    return policy.kind === 'field' && (policy.mode === 'since' || policy.ttl !== undefined);
  }

  async get(id: string): Promise<T | undefined> {
    checkId(id);
    let collection = this.#open();
    if (collection instanceof Promise) collection = await collection;
    let row = collection.table.get(id);
    if (row instanceof Promise) row = await row;
    if (!row) return undefined;
    let now = this.#core.clock.now();
    if (now instanceof Promise) now = await now;
    return collection.deadlineOf(row) > now ? fromJson(row.json) : undefined;
  }

  async getMany(ids: Iterable<string>): Promise<(T | undefined)[]> {
    const list = toIds(ids);
    const collection = await this.#open();
    const rows = (await pMap(batches(list), (batch) => collection.table.getMany(batch), { concurrency: 4 })).flat();
    const now = await this.#core.clock.now();
    return rows.map((row) => (row && collection.deadlineOf(row) > now ? fromJson(row.json) : undefined));
  }

  async set(id: string, value: T, options: SetOptions = {}): Promise<boolean> {
    const stamp = stamperFor(options);
    const row = toRow([id, value]);
    let collection = this.#open();
    if (collection instanceof Promise) collection = await collection;
    let now = this.#core.clock.now();
    if (now instanceof Promise) now = await now;
    row.time = stamp(collection.policy, now);

    let careful = options.ifAbsent || collection.mustEvict();
    if (careful instanceof Promise) careful = await careful;
    const written = await (careful ? collection.replace(row, options.ifAbsent) : collection.table.put([row]));
    const cleaning = collection.wrote();
    if (cleaning) await cleaning;
    return written !== false;
  }

  async setMany(entries: Iterable<readonly [string, T]>, options: SetOptions = {}): Promise<boolean[]> {
    const stamp = stamperFor(options);
    const rows = toList(entries).map(toRow);
    const collection = await this.#open();
    const time = stamp(collection.policy, await this.#core.clock.now());
    for (const row of rows) row.time = time;

    let written = rows.map(() => true);
    if (options.ifAbsent || (await collection.mustEvict())) {
      written = await pMap(rows, (row) => collection.replace(row, options.ifAbsent), IN_FLIGHT);
    } else {
      for (const batch of batches(distinct(rows), (row) => row.json.length)) await collection.table.put(batch);
    }
    await collection.wrote();
    return written;
  }

  async take(id: string): Promise<T | undefined> {
    const [value] = await this.takeMany([id]);
    return value;
  }

  async takeMany(ids: Iterable<string>): Promise<(T | undefined)[]> {
    return (await this.#change(ids, () => removeLive)).map((row) => row && fromJson(row.json));
  }

  async delete(id: string): Promise<boolean> {
    return (await this.deleteMany([id])).includes(true);
  }

  async deleteMany(ids: Iterable<string>): Promise<boolean[]> {
    return (await this.#change(ids, () => remove)).map(Boolean);
  }

  async ttl(id: string): Promise<number | undefined> {
    checkId(id);
    const collection = await this.#open();
    const row = await collection.table.get(id);
    const left = row ? collection.deadlineOf(row) - (await this.#core.clock.now()) : 0;
    return left > 0 ? left : undefined;
  }

  async expire(id: string, when: string | Date): Promise<boolean> {
    return this.#retime(id, stamperOf(when instanceof Date ? { at: when } : { ttl: when ?? '' }));
  }

  persist(id: string): Promise<boolean> {
    return this.#retime(id, () => undefined);
  }

  async touch(id: string, ttl?: string): Promise<boolean> {
    checkId(id);
    const collection = await this.#open();
    const touched = await touchRecord(collection, id, stamperOf({ ttl }), await this.#core.clock.now());
    await collection.wrote();
    return touched;
  }

  async page(options: PageOptions = {}): Promise<RecordPage<T>> {
    return readPage(await this.#open(), this.#core.clock, options);
  }

  async *[Symbol.asyncIterator](): AsyncIterator<RecordEntry<T>> {
    let after: string | undefined;
    do {
      const { entries, next } = await this.page({ after });
      // A slow loop must not be handed a record that has expired since its page was read, nor miss a renewed one.
      for (const entry of entries) {
        const isSure = !entry.deadline || entry.deadline.getTime() > (await this.#core.clock.now());
        const live = isSure ? entry : await readEntry<T>(await this.#open(), this.#core.clock, entry.id);
        if (live) yield live;
      }
      after = next;
    } while (after !== undefined);
  }

  /** The collection under the present policies: a promise until its table is known to exist. */
  #open(): RecordCollection | Promise<RecordCollection> {
    const policies = this.#core.policies();
    if (this.#collection && this.#policies === policies) return this.#collection;
    const collection = new RecordCollection(this.#core, this.#name);
    const opening = collection.table.ensure().then(() => collection);
    const settle = (result: RecordCollection | undefined): void => {
      if (this.#collection === opening) this.#collection = result;
    };
    this.#core.track(opening.then(settle, () => settle(undefined)));
    this.#policies = policies;
    this.#collection = opening;
    return opening;
  }

  async #retime(id: string, stamp: Stamper): Promise<boolean> {
    const [before] = await this.#change([id], ({ policy }) => (live, now) => {
      const time = stamp(policy, now);
      return live ? { ...live, time } : LEAVE;
    });
    return before !== undefined;
  }

  /** Gives the live rows as they were before. */
  async #change(
    ids: Iterable<string>,
    changeIn: (collection: RecordCollection) => Change,
  ): Promise<(Row | undefined)[]> {
    const list = toIds(ids);
    const collection = await this.#open();
    const rows = await pMap(list, (id) => collection.change(id, changeIn(collection)), IN_FLIGHT);
    await collection.wrote();
    return rows;
  }
}

const made = new WeakMap<Core, Map<string, Records<unknown>>>();

/** A policy's records. Their table is created in the background, and the same object is given each time. */
export function createRecords<T>(core: Core, policy: string): Records<T> {
  const known = made.get(core) ?? new Map<string, Records<unknown>>();
  const records = known.get(policy) ?? new PolicyRecords(core, policy);
  made.set(core, known.set(policy, records));
  return records as Records<T>;
}
