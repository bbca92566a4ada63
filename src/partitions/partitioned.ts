import type { Core } from '../engine/core.ts';
import { checkedOptions, checkValue, LIST, READ_LATER } from '../policy/options.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { formatTime } from '../policy/time-zone.ts';
import { expectPartitions, partitionStoreOf } from './catalog.ts';
import type { Entry, PartitionTables } from './partition-store.ts';
import type { Partition } from './period.ts';
import { findPage, type PartitionPage, type PartitionQuery } from './range-query.ts';
import { newId, timeOfId } from './record-id.ts';
import { checkUpdate, givenTime, timed, usage } from './record-time.ts';
import { Router } from './router.ts';

export type { PartitionedRecord, PartitionPage, PartitionQuery } from './range-query.ts';

export interface InsertOptions {
  /** The time of a record that holds none in the policy's `since` field. The database's now by default. */
  at?: Date | number | undefined;
}

/** Records that are filed in time partitions. An expired record is absent from every call, before its partition goes. */
export interface Partitioned<T> {
  /** Files a record by its time and gives its id. Throws if the partition for that time has expired. */
  insert(record: T, options?: InsertOptions): Promise<string>;
  /** The same for many records, which may span partitions. If one is refused, none is written. */
  insertMany(records: readonly T[], options?: InsertOptions): Promise<string[]>;
  get(id: string): Promise<T | undefined>;
  /** Sets top-level fields, and removes those given as `undefined`. False if the record is absent. */
  update(id: string, fields: Partial<T>): Promise<boolean>;
  /** False if the record is absent. */
  delete(id: string): Promise<boolean>;
  /** One page of a time range, in time order. */
  find(query?: PartitionQuery): Promise<PartitionPage<T>>;
}

function partitionPolicy(core: Core, name: string): PartitionPolicy {
  const policy = core.policy(name);
  if (policy.kind === 'partitions') return policy;
  throw usage(`The policy "${name}" has no \`partitions\`.`, 'Use shelf.records() or shelf.guard() for it.');
}

function refuseExpired(partitions: Iterable<Partition>, now: number, when: string): void {
  for (const { name, deadline } of partitions) {
    if (deadline > now) continue;
    const message = `The partition "${name}" expired at ${formatTime(deadline)}, ${when}.`;
    throw usage(message, "Check the record's time, or raise the policy's `keep`.");
  }
}

export function createPartitioned<T>(core: Core, name: string): Partitioned<T> {
  let router = new Router(partitionPolicy(core, name));
  let opened: Promise<PartitionTables> | undefined;

  /** `shelf.update()` may have changed the policy. */
  function current(): Router {
    if (core.policy(name) !== router.policy) router = new Router(partitionPolicy(core, name));
    return router;
  }

  function open(): Promise<PartitionTables> {
    if (!opened) {
      opened = partitionStoreOf(core).then(async ({ tables }) => {
        await tables.open?.();
        return tables;
      });
      opened.catch(() => {
        opened = undefined;
      });
    }
    return opened;
  }

  /** Runs `work` on the one partition that can hold the record, unless that record is expired. */
  async function onLive<R>(
    id: string,
    absent: R,
    work: (tables: PartitionTables, name: string) => Promise<R>,
  ): Promise<R> {
    const time = timeOfId(id);
    const partition = time === undefined ? undefined : current().route(time);
    if (time === undefined || !partition) return absent;
    const tables = await open();
    const { since, keep } = router.policy;
    const deadline = since === undefined ? partition.deadline : time + keep;
    return deadline > (await core.clock.now()) ? work(tables, partition.name) : absent;
  }

  async function insertMany(records: readonly T[], options: InsertOptions = {}): Promise<string[]> {
    checkValue('records', records, LIST);
    const { at } = checkedOptions(options, { at: READ_LATER });
    const tables = await open();
    const routes = current();
    const now = await core.clock.now();
    const start = at === undefined ? now : givenTime('at', at);
    const groups = new Map<Partition, Entry[]>();
    const ids = records.map((record) => {
      const { time, data } = timed(routes.policy, record, start);
      const partition = routes.route(time);
      if (!partition) throw usage(`No partition can be named for ${formatTime(time)}.`, "Check the record's time.");
      const [id, entries] = [newId(time), groups.get(partition) ?? []];
      entries.push({ id, data });
      groups.set(partition, entries);
      return id;
    });
    refuseExpired(groups.keys(), now, 'so nothing was written');
    for (const [partition, entries] of groups) {
      await routes.create(tables, partition);
      await tables.insert(partition.name, entries).catch(async (error: unknown) => {
        routes.forget(partition.name);
        refuseExpired([partition], await core.clock.now(), 'while it was being written to');
        throw error;
      });
    }
    // A worker may have dropped a partition in between, and the write has then made it again. It will go again too.
    refuseExpired(groups.keys(), await core.clock.now(), 'while it was being written to');
    return ids;
  }

  expectPartitions(core, name);
  core.track(open());
  return {
    insertMany,
    insert: async (record, options) => (await insertMany([record], options))[0] as string,
    get: (id) => onLive(id, undefined, (tables, partition) => tables.get(partition, id)) as Promise<T | undefined>,
    update: (id, fields) =>
      onLive(id, false, (tables, partition) => tables.update(partition, id, checkUpdate(router.policy, id, fields))),
    delete: (id) => onLive(id, false, (tables, partition) => tables.delete(partition, id)),
    async find(query = {}) {
      await open();
      return findPage(core, current().policy, query);
    },
  };
}
