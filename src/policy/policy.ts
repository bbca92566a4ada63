import type { Period } from './deadline.ts';
import type { Lifetime } from './duration.ts';
import type { Window } from './pace.ts';
import type { PartitionPattern } from './partition-pattern.ts';
import type { Format } from './time-format.ts';
import type { Condition } from './where.ts';

/** Children whose `foreignKey` holds the id of an expired record, and their own children. */
export interface CascadeLink {
  readonly collection: string;
  readonly foreignKey: string;
  readonly cascade: readonly CascadeLink[];
}

interface BasePolicy {
  readonly name: string;
  /** Milliseconds from the stored time to the deadline: 0 for `expireAt`. */
  readonly keep: number;
  readonly format: Format;
  /** The zone of `endOf`, `window` and partition names. */
  readonly timeZone: string;
  /** The zone of stored text that names none. Without it, such text never expires. */
  readonly textZone: string | undefined;
  /** `dir` is absolute. Without `keep`, archive files stay. */
  readonly archive: { readonly dir: string; readonly keep: number | undefined } | undefined;
  readonly webhook: { readonly url: string; readonly secret: string } | undefined;
  /** Records a second, for all workers together. */
  readonly rate: number | undefined;
  readonly window: Window | undefined;
  readonly concurrency: number | undefined;
}

/** Each record expires by a time that it holds. */
export interface FieldPolicy extends BasePolicy {
  readonly kind: 'field';
  readonly collection: string;
  readonly field: string;
  /** Whether the field holds the deadline or the start. */
  readonly mode: 'expireAt' | 'since';
  /** The earliest date in an array decides, as in a MongoDB TTL index. Otherwise an array never expires. */
  readonly arrays: boolean;
  /** All of these must match. */
  readonly where: readonly Condition[];
  /** Whether a write through a guard that lacks the field may get a time in it. */
  readonly stamp: boolean;
  /** Whether it is a fault if no record has the field. */
  readonly expected: boolean;
  readonly ttl: Lifetime | undefined;
  readonly endOf: Period | undefined;
  readonly native: boolean;
  readonly cascade: readonly CascadeLink[] | 'subcollections' | undefined;
  readonly cleanOnWrite: boolean;
}

/** Whole partitions expire by the period in their name. */
export interface PartitionPolicy extends BasePolicy {
  readonly kind: 'partitions';
  readonly pattern: PartitionPattern;
  /** The field with each record's own start, which hides it before its partition goes. */
  readonly since: string | undefined;
  /** The fields of each index that a new partition gets. */
  readonly indexes: readonly (readonly string[])[];
}

/** A policy that has been checked, with its defaults filled in for one store. */
export type Policy = FieldPolicy | PartitionPolicy;

/** What a store can express, as far as reading a policy depends on it. */
export interface Dialect {
  /** For messages: "MongoDB". */
  readonly title: string;
  /** The formats that the store can hold. The first is the default. */
  readonly formats: readonly [Format, ...Format[]];
  /** The zone that the store itself assumes for text that names none. */
  readonly textZone?: string;
  /** Whether the store looks inside arrays of dates. */
  readonly arrays?: boolean;
  /** Why the store cannot carry out a policy: a name that it cannot hold, or a feature that it lacks. */
  refuse?(policy: Policy): Refusal | undefined;
}

export interface Refusal {
  /** The policy's key that is at fault. */
  readonly key: string;
  readonly message: string;
  readonly hint: string;
}

/** The collection, or the pattern of the partitions. */
export function targetOf(policy: Policy): string {
  return policy.kind === 'field' ? policy.collection : policy.pattern.text;
}
