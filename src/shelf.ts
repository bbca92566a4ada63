import type { RestoreOptions, RestoreReport } from './archive/restore.ts';
import type { ApplyOptions, ApplyReport } from './doctor/apply.ts';
import type { DoctorOptions, DoctorReport } from './doctor/doctor.ts';
import type { Explanation } from './doctor/explain.ts';
import type { Plan, PlanOptions } from './doctor/plan.ts';
import type { Approve } from './engine/approval.ts';
import type { Clock } from './engine/clock.ts';
import type { EventMap, ListenOptions } from './engine/events.ts';
import type { ExpireHandler } from './engine/outbox/outbox.ts';
import type { Hold, Status, SweepReport, Trouble } from './engine/report.ts';
import type { Store } from './engine/store.ts';
import type { SweepOptions } from './engine/sweep.ts';
import type { Partitioned } from './partitions/partitioned.ts';
import type { Policy } from './policy/policy.ts';
import type { AlertsConfig, PolicyConfig } from './policy/schema.ts';
import type { Records } from './records/records.ts';
import type { SqliteGuard } from './stores/sqlite/sqlite-guard.ts';

export interface ShelfOptions<Name extends string = string> {
  /** A store around your own client, which shelflife never closes, or an address. `sqlite:shelflife.db` by default. */
  store?: Store | string | undefined;
  policies: Record<Name, PolicyConfig>;
  alerts?: AlertsConfig | undefined;
  /** What relative paths start from. The working directory by default. */
  baseDir?: string | undefined;
  /** For tests only: replaces the database's clock, and so decides what is deleted. See `shelflife/testing`. */
  clock?: Clock | undefined;
}

export interface StartOptions {
  /** Approves policies that are held at the start: all of them, or those with these fingerprints. */
  approve?: Approve | undefined;
}

export interface UpdateOptions extends StartOptions {
  /** Also drops the policies that are not named. */
  replace?: boolean | undefined;
}

export interface PolicyUpdate {
  readonly policy: string;
  readonly state: 'active' | 'held' | 'failed';
  readonly hold?: Hold | undefined;
  readonly error?: Trouble | undefined;
}

/** A set of policies on one database. */
export interface Shelf<Name extends string = string> {
  readonly store: Store;
  /** The policies in force, with their defaults filled in. */
  readonly policies: readonly Policy[];

  /** Removes what is expired now. A policy that fails or is held is in the report, and does not stop the others. */
  sweep(options?: SweepOptions): Promise<SweepReport>;
  /** Starts the worker in the background. Resolves once each policy is known to be approved, held or failing. */
  start(options?: StartOptions): Promise<void>;
  /** Finishes the steps in flight, hands over this worker's leases, and closes what shelflife opened itself. */
  close(): Promise<void>;
  /** Replaces the named policies while running, under the approval rule, and says how each stands. */
  update(policies: Partial<Record<Name, PolicyConfig>>, options?: UpdateOptions): Promise<PolicyUpdate[]>;
  /** Listens to an event, until the returned function is called. */
  on<K extends keyof EventMap>(
    event: K,
    listener: (event: EventMap<Name>[K]) => unknown,
    options?: ListenOptions,
  ): () => void;
  /** The database's time. */
  now(): Promise<Date>;

  /** For an SQLite table: a view, and a condition for your own SQL, that leave out expired rows. */
  guard(table: string): SqliteGuard;
  /** The driver's own handle, on which expired records are absent and writes get their deadline. */
  guard<Handle extends object>(handle: Handle): Handle;
  /** Values by id, with Redis-like verbs that are the same on every store. */
  records<T = unknown>(policy: Name): Records<T>;
  /** Reads and writes for a `partitions` policy. */
  partitioned<T extends object = Record<string, unknown>>(policy: Name): Partitioned<T>;
  /** Calls `handler` at least once for each record that the policy removes, until the returned function is called. */
  onExpire<T = Record<string, unknown>>(policy: Name, handler: ExpireHandler<T>): () => void;

  /** Backlog, lateness and workers. Read-only. */
  status(): Promise<Status>;
  /** How many of today's records will be expired at each of these times, counted up to a bound. */
  forecast(policy: Name, times: readonly (Date | number)[]): Promise<{ count: number; atLeast: boolean }[]>;
  /** Stops the policy's deleting on all workers. Guards go on hiding. */
  pause(policy: Name): Promise<void>;
  resume(policy: Name): Promise<void>;
  /** Puts the policy's parked records back in line for delivery, and says how many. */
  retry(policy: Name): Promise<number>;
  /** Brings archived records back. */
  restore(policy: Name, options?: RestoreOptions): Promise<RestoreReport>;

  /** Why data is not expiring, or expires wrongly. Read-only. */
  doctor(options?: DoctorOptions): Promise<DoctorReport>;
  /** When one record expires, or why it never will. */
  explain(policy: Name, id: unknown): Promise<Explanation>;
  /** The text of a commented config for this database, as `shelflife init` writes it. Read-only. */
  draftConfig(): Promise<string>;
  /** The changes to indexes, native TTL and approvals that `apply` would make. Read-only. */
  plan(options?: PlanOptions): Promise<Plan>;
  apply(options?: ApplyOptions): Promise<ApplyReport>;
}
