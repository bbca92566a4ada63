import type { ErrorCode } from '../policy/error.ts';
import type { Format, Problem } from '../policy/time-format.ts';
import type { Usage } from './store.ts';

/** What is wrong and what to do about it, as plain data. */
export interface Trouble {
  readonly code: ErrorCode;
  readonly message: string;
  readonly hint: string | undefined;
}

/** Records that cannot expire. */
export interface Stuck {
  /** `no-field`: no record at all has the field. */
  readonly reason: Problem | 'no-field';
  readonly count: number;
  /** Counting stopped at a bound. */
  readonly atLeast: boolean;
  readonly ids: readonly string[];
  /** The `format` in which these values read as times. */
  readonly fits?: Format;
  /** False where it is likely meant: a missing field, null, or a "never" marker. */
  readonly attention: boolean;
  readonly message: string;
  readonly hint: string;
}

/** A sign that a policy would delete records that its `where` is meant to spare, and how to mend that. */
export interface Doubt {
  readonly message: string;
  readonly hint: string;
}

/** Why a policy waits for approval. */
export interface Hold {
  /** Pass it to `approve`. It names this form of this policy, and no later edit. */
  readonly fingerprint: string;
  /** How many records would go at once, and how many children with them. */
  readonly count: number;
  readonly children: number;
  /** `count` as a part of all records, from 0 to 1. */
  readonly share: number | undefined;
  /** Another form of the policy has been approved since this one was. */
  readonly superseded: boolean;
  /** `message` and `hint` include it. */
  readonly doubt?: Doubt;
  readonly message: string;
  readonly hint: string;
}

export interface PolicyReport {
  readonly policy: string;
  /** `stopped`: the budget or a signal ended the sweep. `waiting`: outside its `window`. */
  readonly state: 'done' | 'stopped' | 'held' | 'paused' | 'waiting' | 'failed';
  readonly removed: number;
  /** Expired records that are still there: in a dry run, those that would go. Undefined if they could not be counted. */
  readonly left: number | undefined;
  /** Counting them stopped at a bound. */
  readonly leftAtLeast?: boolean;
  /** In a dry run, the children that would go with them. */
  readonly children?: number;
  /** The partitions that were dropped. */
  readonly partitions?: readonly string[];
  readonly stuck: readonly Stuck[];
  readonly hold?: Hold;
  readonly error?: Trouble;
}

export interface SweepReport {
  /** False if a policy failed, is held, or has records that cannot expire and need attention. */
  readonly ok: boolean;
  readonly dryRun: boolean;
  readonly removed: number;
  /** In milliseconds. */
  readonly took: number;
  readonly policies: readonly PolicyReport[];
  /** On Firestore: what was billed or, in a dry run, about what the sweep would be. */
  readonly usage?: Usage;
}

/** `waiting`: outside its `window`. `blocked`: its outbox is full. */
export type PolicyState = 'active' | 'held' | 'paused' | 'waiting' | 'blocked' | 'failed';

export interface PolicyStatus {
  readonly policy: string;
  /** The policy in plain words. */
  readonly description: string;
  readonly state: PolicyState;
  /** The id of the live worker that holds the policy's lease. */
  readonly worker: string | undefined;
  /** Expired records that are still there, counted up to a bound. */
  readonly backlog: number | undefined;
  readonly backlogAtLeast: boolean;
  /** The age in milliseconds of the oldest overdue record; 0 if there is none. */
  readonly lateness: number | undefined;
  /** When a worker last found the policy up to date, by the database's clock. */
  readonly lastSuccess: number | undefined;
  /** As of that worker's last heartbeat: how many records it has removed, and the worst lateness since the one before. */
  readonly removed?: number;
  readonly recentLateness?: number;
  /** Only for a policy with an outbox. */
  readonly outbox?: { readonly waiting: number; readonly parked: number };
  readonly hold?: Hold;
  readonly error?: Trouble;
}

export interface WorkerStatus {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly startedAt: number;
  readonly seenAt: number;
  /** The policies whose lease it holds. */
  readonly policies: readonly string[];
}

export interface HistoryEntry {
  readonly at: number;
  readonly policy: string;
  readonly what: 'approved' | 'paused' | 'resumed';
  readonly detail: string;
}

export interface Status {
  /** False if a policy is held, blocked or failed, has parked records, or is more than a minute late. */
  readonly ok: boolean;
  readonly store: string;
  /** The database's now. */
  readonly now: number;
  readonly policies: readonly PolicyStatus[];
  readonly workers: readonly WorkerStatus[];
  readonly history: readonly HistoryEntry[];
}
