import type { Inspector } from '../doctor/inspector.ts';
import type { PartitionStore } from '../partitions/partition-store.ts';
import type { Dialect, FieldPolicy } from '../policy/policy.ts';
import type { RecordTable } from '../records/record-table.ts';
import type { Core } from './core.ts';
import type { OutboxStore } from './outbox/outbox-store.ts';
import type { Sweeper } from './sweeper.ts';

/**
 * One database. Making a store does no I/O. Every call settles within seconds even if the database is away, and
 * rejects only with a ShelflifeError that is one clear line, marked `transient` if it is worth trying again.
 */
export interface Store {
  readonly dialect: Dialect;
  readonly tuning: Tuning;
  /** Which database this is, for people to read. Never holds a password. */
  readonly label: string;
  readonly state: State;

  /** The database's own clock, in whole milliseconds since 1970. Writes nothing. */
  now(): Promise<number>;
  sweeper(policy: FieldPolicy): Sweeper;
  /** The collection behind `shelf.records()`. */
  table(policy: FieldPolicy): RecordTable;
  /** The driver's handle, wrapped so that expired records are absent. */
  guard(handle: unknown, core: Core): unknown;

  // These load their code on first use.
  outbox(): Promise<OutboxStore>;
  inspector(): Promise<Inspector>;
  partitions?(): Promise<PartitionStore>;

  /** How many milliseconds the replicas are behind, if that can be known. */
  lag?(): Promise<number | undefined>;
  /** The operations billed so far, on a store that charges for each. */
  usage?(): Usage;
  /** Closes what the store opened itself, and never the user's own client. */
  close(): Promise<void>;
}

export interface Usage {
  readonly reads: number;
  readonly writes: number;
  readonly deletes: number;
}

/** How the engine should drive a store. */
export interface Tuning {
  /** The milliseconds that a step should take. */
  readonly stepTime: number;
  /** The size of the first step, and of the largest. */
  readonly firstStep: number;
  readonly largestStep: number;
  /** Steps in flight for one policy by default, and at most for all policies together. */
  readonly concurrency: number;
  readonly slots: number;
  /** Each query costs money, so the engine asks for the time and renews its lease rarely. */
  readonly billed: boolean;
}

/**
 * shelflife's own small texts, kept under `_shelflife`. A key is any text of up to 300 characters.
 * Reading creates nothing, and works for a read-only user.
 */
export interface State {
  get(key: string): Promise<string | undefined>;
  /** Every entry whose key starts with `prefix`. */
  list(prefix: string): Promise<Map<string, string>>;
  /** Atomically and durably writes `next` if the key holds `expected`. `undefined` is "no such key" for both. */
  swap(key: string, expected: string | undefined, next: string | undefined): Promise<boolean>;
  /**
   * Where polling is billed: calls `changed` with all of `list(prefix)`, at first and after each change, until the
   * returned function is called. After `failed` there are no more calls.
   */
  watch?(prefix: string, changed: (entries: Map<string, string>) => void, failed: (error: Error) => void): () => void;
}
