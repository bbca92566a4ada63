import type { Span } from '../policy/range.ts';
import type { Stuck } from './report.ts';

/** How far past the cutoff `earliest` must look, in milliseconds. A worker asks at least every second. */
export const HORIZON = 2000;

export interface StepRequest {
  /** The database's now. It never rises within a pass. */
  readonly cutoff: number;
  /** About how many records to remove: it may be fewer, and at most twice as many. */
  readonly limit: number;
}

export interface StepResult {
  readonly removed: number;
  /** False once the pass has handed out all its records. */
  readonly more: boolean;
  /** Deadlines of the removed records: all of them, or in a backlog an even sample, in any order. */
  readonly deadlines: readonly number[];
  /** Records that were read and left, because they are live, unreadable or spared by `where`. */
  readonly skipped?: number;
  /** The milliseconds for which the database worked, if the step also waited on purpose. */
  readonly took?: number;
  /** The names of the partitions that were dropped. */
  readonly partitions?: readonly string[];
}

/**
 * One walk over the expired records. `step` may be called again before earlier calls have settled, and each call
 * takes its own slice. After a step fails, the engine drops the pass and starts a new one; after `TOO_BIG`, with
 * a smaller limit.
 */
export interface Pass {
  step(request: StepRequest): Promise<StepResult>;
}

/** Every delete carries its own condition: a record goes only if it is expired at the moment that it goes. */
export interface Remover {
  /** With `from`, the pass may leave out records whose deadline is before it. */
  pass(from?: number): Pass;
  /** Removes those of the given records that are expired, and says how many. Ids are the store's own kind. */
  evict(ids: readonly unknown[], cutoff: number): Promise<number>;
}

export interface MissingIndex {
  /** For people to read: `{ expiresAt: 1 } on sessions`. */
  readonly description: string;
  /** About how many records it would cover. */
  readonly records: number;
}

/** Records that match `where` and whose field holds something other than a time in the policy's format. */
export interface Suspect {
  /** One such value, which stands for all of the group; `undefined` if the field is missing. */
  readonly value: unknown;
  readonly count: number;
  /** Counting stopped at a bound. */
  readonly atLeast?: boolean;
  /** A few of their ids. */
  readonly ids: readonly string[];
}

export interface Probe {
  /** The engine reads each `value` and ignores good times, so a store need not be exact. */
  readonly suspects: readonly Suspect[];
  /** Only if there are records and none has the field: the (dotted) names that a few of them do have. */
  readonly otherFields?: readonly string[];
  /** Findings that the sweeper words itself, such as partitions whose names do not parse. */
  readonly stuck?: readonly Stuck[];
}

/** One policy on its collection. No call blocks the event loop for long or uses memory that grows with the data. */
export interface Sweeper extends Remover {
  /** Read-only. Throws if the policy cannot work, and names the index that `prepare` would create. */
  check(): Promise<MissingIndex | undefined>;
  /**
   * Creates that index if it is missing. Passes come only after this; the read-only calls also come before.
   * With `sweeping` a pass follows, so a store may remove the backlog first and index only what is left.
   */
  prepare(options?: { sweeping?: boolean }): Promise<void>;
  /**
   * The earliest deadline in the span or up to `HORIZON` after it, in one cheap query. It may answer too early, which
   * costs an empty pass, and answers `cutoff` when it cannot tell cheaply. It never answers too late.
   */
  earliest(span: Span): Promise<number | undefined>;
  /** How many records are expired at `cutoff`, which may be in the future. Counting may stop at `cap`. */
  count(cutoff: number, cap: number): Promise<number>;
  /** About how many records there are, if that is cheap to know. */
  size(): Promise<number | undefined>;
  /** Looks for records that cannot expire, with a few bounded queries. */
  probe(): Promise<Probe>;
  /**
   * Where polling is billed: until the returned function is called, `earliest` answers from a listener at no cost,
   * and `wake` is called when its answer changes.
   */
  watch?(wake: () => void): () => void;
}
