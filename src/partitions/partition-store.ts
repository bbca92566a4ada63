import type { PartitionPolicy } from '../policy/policy.ts';
import type { Condition } from '../policy/where.ts';

export type Fields = Record<string, unknown>;

/** One record of `shelf.partitioned()`. Its id is ASCII text that sorts in time order. */
export interface Entry {
  readonly id: string;
  readonly data: Fields;
}

export interface EntryQuery {
  /** Neither is included. */
  readonly above: string;
  readonly below: string;
  /** Only `$eq`. */
  readonly where: readonly Condition[];
  readonly descending: boolean;
  readonly limit: number;
}

/** Plain storage for the records of `shelf.partitioned()`. A partition that is not there reads as empty. */
export interface PartitionTables {
  /** Makes the database itself, where that is a file. */
  open?(): Promise<void>;
  /** Makes the partition with the policy's indexes, unless it is there. */
  create(partition: string, policy: PartitionPolicy): Promise<void>;
  insert(partition: string, entries: readonly Entry[]): Promise<void>;
  get(partition: string, id: string): Promise<Fields | undefined>;
  /** Atomically sets top-level fields, and removes those that are `undefined`. False if there is no such record. */
  update(partition: string, id: string, fields: Fields): Promise<boolean>;
  delete(partition: string, id: string): Promise<boolean>;
  /** In the order of ids. Fewer than `limit` is all. */
  find(partition: string, query: EntryQuery): Promise<Entry[]>;
}

/** A store's collections, tables or nodes, by name. It knows nothing of time: that is written once, above it. */
export interface PartitionStore {
  /** Names are paths, which are listed one level at a time. */
  readonly nested: boolean;
  /** The names directly under `parent` (always '' unless `nested`), without reading what they hold. */
  list(parent: string): Promise<readonly string[]>;
  /** How many records a partition holds. Counting may stop at `cap`, and a large count may be an estimate. */
  count(partition: string, cap: number): Promise<number>;
  /** Drops a partition, whatever it holds, and says how many records that was. One that is gone already is no error. */
  drop(partition: string): Promise<number>;
  /** Where a drop's cost grows with its size: removes a piece of a partition that is too large for one step, else 0. */
  thin?(partition: string): Promise<number>;
  /** After drops: gives a little of their space back, and says whether there is more. */
  shrink?(): Promise<boolean>;
  readonly tables: PartitionTables;
}

/** What `PartitionTables.update` makes of a record. */
export function merged(data: Fields, fields: Fields): Fields {
  return Object.fromEntries(Object.entries({ ...data, ...fields }).filter(([, value]) => value !== undefined));
}
